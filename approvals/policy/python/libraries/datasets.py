"""Tables, arrays, maps and graphs, other than those of pandas and NumPy."""

from approvals.policy.common.files import Access
from approvals.policy.python.engine import registry
from approvals.policy.python.engine.registry import FileCall
from approvals.policy.python.model.kinds import STREAM

registry.LIBRARIES.add("pyarrow polars h5py networkx geopandas shapely xarray")
registry.ORDINARY.add("polars.selectors pyarrow.csv")
registry.UNVETTED.add("geopy.distance pyreadstat.read_{sav,dta,sas7bdat}")
registry.CLOSED.add("polars.{sql,SQLContext,io,plugins} pyarrow.{dataset,util,jvm,cffi}")
registry.NETWORK.names.add("geopy pyarrow.{fs,flight} polars.read_database* xarray.tutorial")
registry.NETWORK.names.add("geopandas.{tools,read_postgis}")
registry.PROCESS.names.add("networkx.{nx_agraph,nx_pydot}")
registry.DESERIALISATION.names.add("networkx.read_gpickle")
registry.INSTALLED.add("narwhals")
registry.NETWORK.attributes.add("write_database")
registry.FILE_CALLS.opens("h5py.File pyarrow.{OSFile,memory_map}")
registry.FILE_CALLS.reads("pyreadstat.read_{sav,dta,sas7bdat}")
registry.FILE_FAMILIES.add(r"(networkx|pyarrow)\..*\bwrite_\w+", FileCall(Access.WRITE, 1))
registry.FILE_METHODS.reads(
    """read_{ipc,ndjson,schema,metadata,edgelist,adjlist,gml,graphml,gexf,weighted_edgelist,file}
    scan_{csv,parquet,ipc,ndjson} ParquetFile open_dataset"""
)
registry.FILE_METHODS.writes("write_{csv,parquet,excel,json,ipc,ndjson} sink_{csv,parquet}")
registry.FILE_METHODS.writes("to_{file,netcdf}")
registry.FILE_METHODS.writes("ParquetWriter", opens=STREAM)
