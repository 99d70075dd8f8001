"""The ordinary parts of analysis libraries that the default image lacks. Data only."""

# Text, numbers and dates.
_HELPERS = """
    {chardet,charset_normalizer}.detect unidecode.unidecode natsort humanize num2words.num2words
    {rapidfuzz,thefuzz,fuzzywuzzy}.{fuzz,process} rapidfuzz.{distance,utils.default_process}
    Levenshtein jellyfish ftfy.fix_text slugify.slugify emoji.{demojize,emojize,emoji_list}
    langdetect.detect textstat textblob.TextBlob more_itertools toolz sortedcontainers
    vaderSentiment.vaderSentiment.SentimentIntensityAnalyzer dateparser.parse holidays pycountry
    phonenumbers faker.Faker haversine geopy.distance numpy_financial uncertainties pywt
    prettytable.PrettyTable termcolor.{colored,cprint} colorama.{init,Fore,Back,Style}
    rich.{print,table.Table,console.Console,panel.Panel,progress.track} packaging.version
    nltk.{ngrams,bigrams,trigrams,FreqDist,word_tokenize,sent_tokenize,pos_tag,edit_distance}
    nltk.{util.ngrams,probability.FreqDist,corpus.stopwords.words,collocations}
    nltk.stem.{PorterStemmer,SnowballStemmer,WordNetLemmatizer,porter,snowball}
    nltk.tokenize.{word_tokenize,sent_tokenize,RegexpTokenizer,TweetTokenizer}
    nltk.{sentiment,sentiment.vader}.SentimentIntensityAnalyzer
"""
_MODELS = """
    shap.{Explainer,TreeExplainer,LinearExplainer,KernelExplainer,Explanation,plots,sample,kmeans}
    shap.{summary_plot,dependence_plot,force_plot,waterfall_plot,decision_plot,initjs}
    lime.lime_tabular catboost.{CatBoostClassifier,CatBoostRegressor,Pool} category_encoders
    prophet.{Prophet,plot,diagnostics} pmdarima.{auto_arima,ARIMA,arima} arch.{arch_model,unitroot}
    lifelines.{KaplanMeierFitter,CoxPHFitter,NelsonAalenFitter,WeibullFitter,WeibullAFTFitter}
    lifelines.{statistics,plotting,utils.concordance_index} ruptures kneed.KneeLocator
    pingouin.{ttest,anova,rm_anova,mixed_anova,welch_anova,corr,partial_corr,normality,mwu}
    pingouin.{pairwise_*,cronbach_alpha,intraclass_corr,compute_effsize,homoscedasticity}
    scikit_posthocs.posthoc_* factor_analyzer linearmodels.{PanelOLS,RandomEffects,IV2SLS,panel}
    mlxtend.{frequent_patterns,preprocessing,plotting,feature_selection} umap.UMAP hdbscan.HDBSCAN
    hmmlearn.hmm optuna.{create_study,samplers,pruners,logging,Trial} simpy ta cvxpy
    ortools.{sat.python.cp_model,linear_solver.pywraplp}
    torch.{nn,optim,linalg,Tensor,tensor,from_numpy,FloatTensor,LongTensor,zeros*,ones*,rand*}
    torch.{arange,linspace,cat,stack,no_grad,manual_seed,device,cuda.is_available,float*,int*,long}
    torch.{mean,sum,max,min,abs,exp,log,sqrt,matmul,argmax,sigmoid,softmax,relu,tanh,where}
    torch.{save,eye,full,empty,clamp,std,var,mm,dot,topk,unique,as_tensor,inference_mode}
    torch.utils.data.{DataLoader,Dataset,TensorDataset,random_split}
    {keras,tensorflow.keras}.{Sequential,Model,Input,models.Sequential,models.Model,optimizers}
    {keras,tensorflow.keras}.{losses,metrics,regularizers,utils.to_categorical}
    {keras,tensorflow.keras}.callbacks.{EarlyStopping,ReduceLROnPlateau} tensorflow.random.set_seed
    {keras,tensorflow.keras}.layers.{Input,Dense,Dropout,Flatten,LSTM,GRU,Conv*,MaxPool*,Batch*}
"""
_PICTURES = """
    missingno squarify adjustText.adjust_text matplotlib_venn upsetplot mplfinance.{plot,make_*}
    folium.{Map,Marker,CircleMarker,Circle,PolyLine,Popup,Icon,LayerControl}
    folium.plugins.{HeatMap,MarkerCluster}
    IPython.{display,core.display}.{display,Markdown,HTML,Latex,Math,Image,clear_output}
    cv2.{imread,imwrite,resize,cvtColor,Canny,GaussianBlur,medianBlur,threshold,findContours}
    cv2.{drawContours,contourArea,boundingRect,calcHist,equalizeHist,erode,dilate,rectangle}
    cv2.{adaptiveThreshold,morphologyEx,getStructuringElement,Laplacian,Sobel,absdiff,inRange}
    cv2.{connectedComponents*,bitwise_*,putText,circle,line,split,merge,arcLength,moments}
    cv2.{COLOR_*,IMREAD_*,INTER_*,THRESH_*,RETR_*,CHAIN_*,MORPH_*,ADAPTIVE_*,FONT_*,CV_*}
"""
_FILES = """
    {pypdf,PyPDF2}.{PdfReader,PdfWriter} {pdfplumber,fitz,pymupdf}.open docx.{Document,shared,enum}
    pdfminer.high_level.extract_text pyreadstat.read_{sav,dta,sas7bdat}
    pptx.{Presentation,util,enum,dml.color,chart.data} xmltodict.parse toml.{loads,dumps}
    reportlab.{pdfgen.canvas.Canvas,lib.pagesizes,lib.units,lib.styles,lib.enums}
    reportlab.lib.colors.{HexColor,black,white*,gr*,light*,dark*,blue,red,navy,beige}
    reportlab.platypus.{SimpleDocTemplate,Paragraph,Spacer,Table,TableStyle,PageBreak,Image}
    sqlalchemy.{create_engine,text}
"""
NAMES = _HELPERS + _MODELS + _PICTURES + _FILES

# These libraries have had less scrutiny, so below a listed name, one that sounds like this is not
# taken on trust.
DOUBTFUL = (
    r"(?i)load|fetch|dataset|pickle|serial|pretrained|parallel|server|^(hub|io|cli|utils?|tests?)$"
)
