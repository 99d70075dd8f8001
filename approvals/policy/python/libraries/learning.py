"""Machine learning, statistics and optimisation."""

from approvals.policy.python.engine import registry
from approvals.policy.python.model.kinds import Handle
from approvals.policy.python.model.values import one

registry.LIBRARIES.add("sklearn xgboost lightgbm imblearn")
registry.ORDINARY.add("threadpoolctl.{threadpool_limits,threadpool_info}")
registry.UNVETTED.add(
    """shap.{summary_plot,dependence_plot,force_plot,waterfall_plot,decision_plot,initjs}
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
    shap.{Explainer,TreeExplainer,LinearExplainer,KernelExplainer,Explanation,plots,sample,kmeans}"""
)
registry.CLOSED.add("sklearn.{externals,conftest}")
registry.NETWORK.names.add("torch.hub sklearn.datasets.fetch_* {keras,tensorflow.keras}.datasets")
registry.DESERIALISATION.names.add("torch.load {keras,tensorflow.keras}.models.load_model")
registry.INSTALLED.add("threadpoolctl")
registry.FILE_CALLS.writes("torch.save", position=1)
registry.FILE_METHODS.reads("load_{svmlight_file,files,model,weights}")
registry.FILE_METHODS.writes("save_{model,weights}")
# Their `query` takes points, unlike a data frame's.
registry.CALLS.add("sklearn.neighbors.{KDTree,cKDTree,BallTree}", lambda scope, call: one(Handle()))
