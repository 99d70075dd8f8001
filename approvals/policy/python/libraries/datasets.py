"""Tables, arrays, maps and graphs, other than those of pandas, NumPy and Arrow."""

from approvals.policy.common.files import Access
from approvals.policy.python.engine import registry
from approvals.policy.python.engine.registry import FileCall

registry.LIBRARIES.add("polars h5py networkx geopandas shapely xarray")
registry.ORDINARY.add("polars.selectors")
registry.UNVETTED.add("geopy.distance pyreadstat.read_{sav,dta,sas7bdat}")
registry.CLOSED.add("polars.{sql,SQLContext,io,plugins}")
registry.CLOSED.add("networkx.{lazy_imports,conftest,readwrite.gexf.ElementTree}")
registry.CLOSED.add("networkx.utils.{backends,decorators,argmap,open_file}")
registry.NETWORK.names.add("geopy polars.read_database* xarray.tutorial")
registry.NETWORK.names.add("geopandas.{tools,read_postgis}")
registry.PROCESS.names.add("networkx{,.drawing}.{nx_agraph,nx_pydot}")
registry.DESERIALISATION.names.add("networkx.read_gpickle")
registry.INSTALLED.add("narwhals")
registry.REEXPORTED.add("nw nwd nwt", "narwhals")
registry.NETWORK.attributes.add("write_database")
registry.FILE_CALLS.opens("h5py.File")
registry.FILE_CALLS.reads("pyreadstat.read_{sav,dta,sas7bdat}")
registry.FILE_FAMILIES.add(r"networkx\..*\bwrite_\w+", FileCall(Access.WRITE, 1))
registry.FILE_FAMILIES.add(r"networkx\..*\bread_\w+", FileCall(Access.READ))
registry.FILE_METHODS.reads("read_{ipc,ndjson,file} scan_{csv,parquet,ipc,ndjson} open_dataset")
registry.FILE_METHODS.writes("write_{csv,parquet,excel,json,ipc,ndjson} sink_{csv,parquet}")
registry.FILE_METHODS.writes("to_{file,netcdf}")
