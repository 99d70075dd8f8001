"""Small libraries for text, numbers, dates and the terminal."""

from approvals.policy.python.engine import containers, registry

registry.LIBRARIES.add("tabulate tqdm dateutil pytz regex")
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
registry.ORDINARY.add("tqdm.contrib.{tenumerate,tzip,itertools.product,concurrent.thread_map}")
registry.ORDINARY.add("chardet.{detect_all,UniversalDetector,universaldetector.UniversalDetector}")
registry.CLOSED.add("tqdm.{contrib,cli,main,tk,utils}")
registry.NETWORK.names.add("tqdm.contrib.{telegram,discord,slack,bells}")
registry.PROCESS.names.add("tqdm.contrib.concurrent.process_map")
registry.INSTALLED.add("chardet charset_normalizer tzdata")
registry.FILE_METHODS.writes("save_{html,text,svg}")
_PROGRESS_BARS = "tqdm{,.auto,.autonotebook,.notebook,.std}.tqdm"
registry.PASSING_ON.add(_PROGRESS_BARS)
registry.CALLS.add(_PROGRESS_BARS, containers.same_elements)
registry.CALLS.add(f"{_PROGRESS_BARS}.write", lambda scope, call: None)  # it prints
