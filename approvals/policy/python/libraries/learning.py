"""Machine learning, statistics and optimisation."""

from approvals.policy.common.files import Access
from approvals.policy.common.wordlists import by_word, expand
from approvals.policy.findings import Category
from approvals.policy.python.engine import embedded, file_calls, registry
from approvals.policy.python.model.kinds import Handle, Items
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.values import Call, one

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
    torch.cuda.{device_count,current_device,get_device_name,manual_seed,manual_seed_all}
    torch.backends.mps.is_available tensorflow.{math,nn,linalg,config.list_physical_devices}
    tensorflow.{constant,Variable,GradientTape,convert_to_tensor,ones*,zeros*,eye,range,cast,shape}
    tensorflow.{matmul,add,subtract,multiply,divide,square,sqrt,exp,abs,reduce_*,argmax,argmin}
    tensorflow.{reshape,transpose,concat,stack,float*,int*,random.normal,random.uniform}
    torch.utils.data.{DataLoader,Dataset,TensorDataset,random_split}
    {keras,tensorflow.keras}.{Sequential,Model,Input,models.Sequential,models.Model,optimizers}
    {keras,tensorflow.keras}.{losses,metrics,regularizers,utils.to_categorical}
    {keras,tensorflow.keras}.callbacks.{EarlyStopping,ReduceLROnPlateau} tensorflow.random.set_seed
    {keras,tensorflow.keras}.layers.{Input,Dense,Dropout,Flatten,LSTM,GRU,Conv*,MaxPool*,Batch*}
    shap.{Explainer,TreeExplainer,LinearExplainer,KernelExplainer,Explanation,plots,sample,kmeans}"""
)
registry.CLOSED.add(
    "sklearn.{externals,conftest} lightgbm.{Path,libpath,compat,basic,engine.attrgetter}"
)
registry.CLOSED.add("tensorflow.io")
registry.ORDINARY.add("lightgbm.basic.{Booster,Dataset,LightGBMError}")
registry.NETWORK.names.add("lightgbm.{dask,Dask*}")
registry.NETWORK.attributes.add("set_network")
registry.NETWORK.names.add("torch.hub sklearn.datasets.fetch_* {keras,tensorflow.keras}.datasets")
registry.DESERIALISATION.names.add("torch.load {keras,tensorflow.keras}.models.load_model")
registry.INSTALLED.add("threadpoolctl")
registry.FILE_CALLS.writes("torch.save", position=1)
registry.FILE_METHODS.reads("load_{svmlight_file,files,model,weights}")
registry.FILE_METHODS.writes("save_{model,weights,binary}")
# Their `query` takes points, unlike a data frame's.
registry.CALLS.add("sklearn.neighbors.{KDTree,cKDTree,BallTree}", lambda scope, call: one(Handle()))

# LightGBM's parameters, by all of their names.
_MACHINES = expand("machines workers nodes machine_list{,_file,_filename} mlist")
_FILES = by_word(
    {
        """model_file init_model {input_model,model_input,model_in} parser_config_file fs
        forced{_splits,splits_filename,_splits_file,_splits_filename,bins_filename}""": Access.READ,
        "output_model model_output model_out": Access.WRITE,
    }
)


@registry.METHODS.on("set_params reset_parameter")
def _check_parameters(scope: Scope, call: Call) -> None:
    for name, values in embedded.settings_in(call):
        # A pipeline puts its step's name first.
        name = name.rpartition("__")[2]
        if name in _MACHINES and any(isinstance(value, str | Items) for value in values):
            scope.flag(Category.NETWORK, "Has LightGBM train with other machines.")
        elif name in _FILES:
            file_calls.touch(scope, file_calls.file_like(values), _FILES[name])


@registry.CHECKED_FAMILIES.on(r"lightgbm\.(\w+\.)?(Booster|CVBooster|Dataset|LGBM\w+|train|cv)")
def _use_lightgbm(scope: Scope, call: Call) -> None:
    _check_parameters(scope, call)
    for values in [*call.positional, call.get(None, "data")]:  # data and models may be paths
        if not any(isinstance(value, Items) for value in values):
            file_calls.touch(scope, file_calls.file_like(values), Access.READ)
