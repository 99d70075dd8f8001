"""Which Python names are ordinary, and why the others are not. Data only.

The longest listed prefix of a dotted name decides. A final `*` matches any ending.
"""

from approvals.policy.findings import Category

# Every public name under these is ordinary, unless RISKS or CLOSED says otherwise.
LIBRARIES = """
    numpy pandas scipy sklearn statsmodels patsy matplotlib mpl_toolkits seaborn plotly
    openpyxl xlsxwriter xlrd pyarrow polars h5py PIL networkx sympy mpmath xgboost lightgbm
    tabulate tqdm dateutil pytz bs4 regex altair geopandas imblearn shapely skimage wordcloud xarray
"""
ORDINARY = """
    __future__ abc array base64 binascii bisect calendar cmath collections colorsys
    configparser contextlib contextvars copy csv dataclasses datetime decimal difflib enum errno
    fnmatch fractions functools graphlib hashlib heapq hmac html ipaddress itertools json
    keyword locale math mimetypes mmap numbers operator pprint queue random re reprlib secrets
    stat statistics string struct textwrap threading time tomllib traceback tracemalloc typing
    typing_extensions unicodedata uuid warnings weakref zlib zoneinfo argparse logging builtins
    pathlib glob io codecs gzip bz2 lzma zipfile tarfile wave filecmp sqlite3 xml.etree xml.dom
    os.path urllib.parse email.{utils,parser,message,policy,header,message_from_*}
    logging.handlers.{RotatingFileHandler,MemoryHandler}
    shlex http.HTTPStatus concurrent.futures ast.literal_eval timeit.{default_timer,timeit,repeat}
    os.{listdir,scandir,walk,getcwd,chdir,makedirs,mkdir,stat,lstat,access,fspath,cpu_count,name}
    os.{sep,linesep,curdir,pardir,extsep,pathsep,devnull,PathLike,DirEntry,urandom,getpid,error}
    os.{R_OK,W_OK,X_OK,F_OK,SEEK_*,fsync,fsencode,fsdecode,get_terminal_size,strerror,times}
    sys.{argv,exit,stdin,stdout,stderr,version,version_info,platform,maxsize,float_info,executable}
    sys.{getsizeof,getrecursionlimit,setrecursionlimit,exc_info,byteorder,getdefaultencoding}
    sys.{getfilesystemencoding,intern,set_int_max_str_digits,implementation}
    shutil.{copy,copy2,copyfile,copytree,copyfileobj,make_archive,disk_usage,get_terminal_size}
    platform.{python_*,system,platform,machine,release,architecture} gc.{collect,enable,disable}
    types.{SimpleNamespace,MappingProxyType,NoneType,GeneratorType} email.mime
    tempfile.{TemporaryFile,NamedTemporaryFile,SpooledTemporaryFile,TemporaryDirectory}
    asyncio.{run,gather,sleep,wait,wait_for,create_task,as_completed,to_thread,timeout,TaskGroup}
    asyncio.{Queue,Lock,Event,Semaphore,TimeoutError,CancelledError}
    unittest.{TestCase,main,TextTestRunner,TestSuite}
    importlib.metadata.{version,PackageNotFoundError}
    inspect.{signature,getdoc,cleandoc,isclass,isfunction,ismethod}
    pickle.{dump,dumps,HIGHEST_PROTOCOL} joblib.dump
    yaml.{safe_*,dump,dump_all,load,load_all,SafeLoader,CSafeLoader,BaseLoader,YAMLError}
    pandas.io.{formats.style,json.json_normalize,json.build_table_schema,stata.StataReader}
    pandas.util.hash_* matplotlib.cbook.{boxplot_stats,violin_stats,flatten}
    pandas.core.{frame.DataFrame,series.Series,groupby.DataFrameGroupBy,groupby.SeriesGroupBy}
    numpy.lib.{stride_tricks,recfunctions,scimath,mixins,array_utils,NumpyVersion}
    numpy.testing.assert_* fileinput.{input,FileInput,filename,lineno,filelineno,isfirstline}
    linecache.getline importlib.util.find_spec jinja2.{Template,Environment}
    markupsafe.{escape,Markup} charset_normalizer.from_bytes
    pandas.io.stata.{StataWriter,StataWriter117,StataWriterUTF8} pandas.util.version.{Version,parse}
    numpy.lib.Arrayterator numpy.testing.{print_assert_equal,suppress_warnings,clear_and_catch_*}
    matplotlib.cbook.{Grouper,CallbackRegistry} threadpoolctl.{threadpool_limits,threadpool_info}
    polars.selectors pyarrow.csv cycler.cycler
    numpy.lib.introspect.opt_func_info pandas.core.nanops.nan*
    pandas.core.arrays.{ExtensionArray,IntegerArray,FloatingArray,BooleanArray,Categorical}
"""
# Parts of the above that reach beyond analysis. They are unrecognised, bar what ORDINARY lists.
CLOSED = """
    pandas.{io,core,compat,util,conftest,test} numpy.{lib,core,compat,testing,test}
    matplotlib.{cbook,testing,sphinxext,backend_bases,backend_tools} scipy.test
    sklearn.{externals,conftest} sympy.{utilities,testing,printing,external,interactive}
    logging.handlers pathlib.{posixpath,ntpath} polars.{sql,SQLContext,io,plugins}
    pyarrow.{dataset,util,jvm,cffi} codecs.{register,builtins} traceback.{walk_*,linecache}
    contextlib.chdir tarfile.bltn_open glob.{glob0,glob1} xml.etree.ElementInclude
    mimetypes.{read_mime_types,MimeTypes,init} uuid.platform {dataclasses,queue,typing}.types
    matplotlib.textpath.{TexManager,dviread} pandas.io.formats.style.Styler.{env,loader}
"""

RISKS: list[tuple[Category, str, str]] = [
    (
        Category.NETWORK,
        "reaches the network",
        """
        requests httpx aiohttp urllib urllib3 http socket socketserver ssl smtplib ftplib imaplib
        poplib nntplib telnetlib xmlrpc wsgiref asyncore smtpd websocket websockets paramiko
        boto3 botocore s3fs gcsfs fsspec azure google grpc pycurl wget dns redis pymongo psycopg
        psycopg2 pymysql mysql pyodbc sqlalchemy snowflake kafka pika elasticsearch selenium
        playwright scrapy flask fastapi uvicorn dash streamlit gradio yfinance pandas_datareader
        openai anthropic kaggle huggingface_hub datasets transformers wandb mlflow geopy gspread
        nltk.download torch.hub asyncio.{open_connection,open_unix_connection,start_*}
        logging.handlers.{HTTPHandler,SMTPHandler,SocketHandler,DatagramHandler,SysLogHandler}
        logging.config.listen multiprocessing.connection xml.sax xml.dom.xmlbuilder
        pandas.{read_gbq,io.common.urlopen} numpy.{DataSource,lib.npyio.DataSource}
        sklearn.datasets.fetch_* scipy.datasets seaborn.{load_dataset,get_dataset_names}
        seaborn.utils.{load_dataset,get_dataset_names} pyarrow.{fs,flight}
        statsmodels.{api.datasets,datasets,datasets.utils}.{get_rdataset,webuse,check_internet}
        statsmodels.api.webuse polars.read_database* skimage.data xarray.tutorial
        geopandas.{tools,read_postgis} altair.datasets {keras,tensorflow.keras}.datasets
        """,
    ),
    (
        Category.PROCESS,
        "starts or controls other programs",
        """
        subprocess multiprocessing pty pexpect sh plumbum psutil signal webbrowser antigravity
        docker resource pipes posix _posixsubprocess joblib.{Parallel,delayed}
        os.{system,popen,exec*,spawn*,posix_spawn*,fork*,kill*,startfile,abort,nice,setsid,wait*}
        os.{setuid,setgid,setpgid,chroot} asyncio.{create_subprocess_*,subprocess}
        concurrent.futures.{ProcessPoolExecutor,process} tqdm.contrib
        pandas.{read_clipboard,io.clipboard} numpy.{f2py,distutils} sympy.preview
        matplotlib.{texmanager,dviread,backends.backend_pgf,animation.FFMpeg*}
        matplotlib.animation.{ImageMagick*,MovieWriter,FileMovieWriter,writers}
        PIL.{ImageShow,ImageGrab,Image.Image.show} networkx.{nx_agraph,nx_pydot}
        statsmodels.{api.tsa,tsa}.x13*
        """,
    ),
    (
        Category.ENVIRONMENT,
        "reaches the environment, where secrets are kept",
        """
        os.{environ*,getenv*,putenv,unsetenv,path.expandvars,get_exec_path} posix.environ
        dotenv decouple keyring netrc getpass.getpass
        """,
    ),
    (
        Category.ENVIRONMENT,
        "reveals details of the machine or its user",
        """
        getpass pwd grp spwd sysconfig os.{getlogin,uname,getuid,geteuid,getgid,getgroups}
        platform.{node,uname} uuid.getnode
        """,
    ),
    (
        Category.DESTRUCTIVE,
        "deletes files",
        "os.{remove,unlink,rmdir,removedirs,truncate,ftruncate} shutil.rmtree send2trash",
    ),
    (
        Category.DESTRUCTIVE,
        "moves a file and may replace another",
        "os.{rename,renames,replace} shutil.move",
    ),
    (
        Category.DESTRUCTIVE,
        "changes a file's permissions or dates",
        "os.{chmod,fchmod,chown,lchown,utime} shutil.{chown,copymode,copystat}",
    ),
    (
        Category.OUTSIDE_WORKSPACE,
        "can lead outside the workspace",
        """
        os.{symlink,link,readlink} tempfile.{gettempdir*,mkdtemp,mkstemp,mktemp,tempdir}
        shutil.unpack_archive site
        """,
    ),
    (
        Category.DYNAMIC_CODE,
        "runs code that is not shown here",
        """
        builtins.{eval,exec,compile,__import__,breakpoint} importlib imp runpy code codeop pdb bdb
        pkgutil zipimport pydoc doctest trace cProfile profile timeit.Timer py_compile compileall
        ctypes cffi numexpr IPython jinja2 types.{FunctionType,CodeType,ModuleType,LambdaType}
        {typing,typing_extensions}.{get_type_hints,ForwardRef} logging.config numpy.ctypeslib
        scipy.LowLevelCallable pandas.core.computation PIL.ImageMath
        jinja2.{Template,Environment}.*
        """,
    ),
    (
        Category.DYNAMIC_CODE,
        "reaches into the interpreter",
        """
        builtins.{globals,locals,__builtins__,__loader__,__spec__,__build_class__} inspect
        sys.{modules,path,meta_path,path_hooks,_getframe,settrace,setprofile,addaudithook}
        gc.get_* string.Formatter
        """,
    ),
    (
        Category.DESERIALISATION,
        "can run code hidden in the data it loads",
        """
        pickle.{load,loads,Unpickler,_*} _pickle cPickle marshal shelve dill cloudpickle jsonpickle
        joblib.{load,Memory} torch.load pandas.{read_pickle,read_hdf,HDFStore,io.pickle}
        yaml.{unsafe_load*,full_load*,Loader,UnsafeLoader,FullLoader,CLoader}
        statsmodels.{api.load,api.load_pickle,iolib.smpickle,iolib.load_pickle}
        networkx.read_gpickle tracemalloc.Snapshot.load {keras,tensorflow.keras}.models.load_model
        """,
    ),
    (
        Category.INSTALL,
        "installs packages",
        "pip ensurepip venv virtualenv setuptools distutils pkg_resources conda micropip uv",
    ),
]

# In the image but not ordinary. They win over a file of the same name that a run left.
OTHER_INSTALLED = """
    IPython asttokens comm debugpy executing ipykernel ipykernel_launcher ipython_pygments_lexers
    jedi jupyter jupyter_client jupyter_core matplotlib_inline nest_asyncio2 parso pexpect
    platformdirs prompt_toolkit psutil ptyprocess pure_eval pygments stack_data tornado traitlets
    typing_extensions wcwidth zmq
    certifi charset_normalizer contourpy cycler et_xmlfile fontTools idna kiwisolver narwhals
    jinja2 markupsafe packaging pylab pyparsing six threadpoolctl tzdata wheel
"""
# Libraries hold on to the modules they import, so `logging.os` is `os`. These standard-library
# names are also names of the libraries' own, as in `scipy.signal`, and are not taken that way.
# Nor is a name that ORDINARY lists in full, such as `pyarrow.csv`.
OWN_NAMES = """
    array bisect calendar chunk cmd code copy datetime decimal email enum html io json keyword math
    numbers platform profile queue random resource select signal site stat statistics string test
    time token trace types typing wave xml tokenize
"""
ALIASES = {
    "np": "numpy",
    "pd": "pandas",
    "plt": "matplotlib.pyplot",
    "mpl": "matplotlib",
    "sns": "seaborn",
    "posixpath": "os.path",
    "genericpath": "os.path",
    "bltns": "builtins",
    "jinja2": "jinja2",
    "joblib": "joblib",
    "requests": "requests",
}

HARMLESS_DUNDERS = """
    __name__ __qualname__ __doc__ __version__ __module__ __class__ __dict__ __init__ __post_init__
    __new__ __len__ __iter__ __next__ __contains__ __str__ __repr__ __eq__ __lt__ __hash__
    __enter__ __exit__ __members__ __annotations__ __dataclass_fields__ __slots__ __cause__
    __traceback__ __all__ __add__ __mul__ __array__ __array_interface__ __setitem__
    __array_namespace_info__ __dataframe__ __getitem__ __sizeof__
"""
# Attributes that give themselves away, even on an object that could not be traced.
TELLING_ATTRIBUTES = {
    Category.DYNAMIC_CODE: """
        f_globals f_locals f_builtins f_back f_code gi_frame gi_code cr_frame ag_frame tb_frame
        import_module exec_module load_module load_extension enable_load_extension ctypeslib
        _getframe _evaluate from_string from_custom_template get_template select_template
        get_or_select_template compile_expression template_class searchpath template_html
        template_html_table template_html_style template_latex template_string template_typst
        add_extension from_code
    """,
    Category.PROCESS: """
        popen Popen check_output check_call getoutput execv execvp spawnlp posix_spawn
        to_clipboard to_html5_video show_in_browser
    """,
    Category.ENVIRONMENT: "environ environb getenv expandvars",
    Category.NETWORK: "urlopen urlretrieve to_gbq write_database",
    Category.DESTRUCTIVE: "rmtree removedirs saveIncr",
    Category.DESERIALISATION: "read_pickle load_pickle Unpickler",
}

# These take a command line, whose own risks are named as well.
LAUNCHERS = """
    os.{system,popen} subprocess.{run,call,check_call,check_output,Popen,getoutput,getstatusoutput}
"""
# Their findings are of other categories, but they too run files that the code does not name.
FIND_THEIR_OWN_CODE = ("pytest.", "unittest.", "site.", "setuptools.", "distutils.")

CONSTANTS = {
    "os.sep": "/",
    "os.path.sep": "/",
    "os.pardir": "..",
    "os.path.pardir": "..",
    "os.curdir": ".",
    "os.path.curdir": ".",
    "os.extsep": ".",
    "os.path.extsep": ".",
    "os.linesep": "\n",
    "os.devnull": "/dev/null",
    "sys.executable": "/usr/bin/python",
}
# Decorators that leave a function's arguments as they are.
TRANSPARENT_DECORATORS = """
    functools.{wraps,lru_cache,cache,total_ordering} contextlib.contextmanager abc.abstractmethod
    dataclasses.dataclass enum.unique typing.{final,overload,runtime_checkable}
"""
# Their result is text that the code's reader cannot see either.
DECODERS = """
    b64decode b32decode b16decode b85decode a85decode urlsafe_b64decode decodebytes unhexlify
    a2b_base64 a2b_hex fromhex decode encode decompress unquote unquote_plus urljoin urlunparse
    urlunsplit input bytes bytearray get_data_path get_configdir get_cachedir get_include
"""
