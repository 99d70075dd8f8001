"""Small libraries for text, numbers, dates and the terminal."""

from approvals.policy.python.engine import containers, registry

registry.LIBRARIES.add("tabulate tqdm dateutil pytz bs4 regex")
registry.ORDINARY.add("charset_normalizer.from_bytes")
registry.UNVETTED.add(
    """{chardet,charset_normalizer}.detect unidecode.unidecode natsort humanize num2words.num2words
    {rapidfuzz,thefuzz,fuzzywuzzy}.{fuzz,process} rapidfuzz.{distance,utils.default_process}
    Levenshtein jellyfish ftfy.fix_text slugify.slugify emoji.{demojize,emojize,emoji_list}
    langdetect.detect textstat textblob.TextBlob more_itertools toolz sortedcontainers
    vaderSentiment.vaderSentiment.SentimentIntensityAnalyzer dateparser.parse holidays pycountry
    phonenumbers faker.Faker haversine numpy_financial uncertainties pywt prettytable.PrettyTable
    termcolor.{colored,cprint} colorama.{init,Fore,Back,Style}
    rich.{print,table.Table,console.Console,panel.Panel,progress.track}
    nltk.{ngrams,bigrams,trigrams,FreqDist,word_tokenize,sent_tokenize,pos_tag,edit_distance}
    nltk.{util.ngrams,probability.FreqDist,corpus.stopwords.words,collocations}
    nltk.stem.{PorterStemmer,SnowballStemmer,WordNetLemmatizer,porter,snowball}
    nltk.tokenize.{word_tokenize,sent_tokenize,RegexpTokenizer,TweetTokenizer}
    nltk.{sentiment,sentiment.vader}.SentimentIntensityAnalyzer"""
)
registry.NETWORK.names.add("nltk.download")
registry.PROCESS.names.add("tqdm.contrib")
registry.INSTALLED.add("charset_normalizer tzdata")
registry.FILE_METHODS.writes("save_{html,text,svg}")
registry.PASSING_ON.add("tqdm.{tqdm,auto.tqdm}")
registry.CALLS.add("tqdm.{tqdm,auto.tqdm}", containers.same_elements)
