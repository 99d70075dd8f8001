"""Matplotlib, seaborn, Plotly and the other libraries that draw charts and maps."""

from approvals.policy.common.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import DATA, OPAQUE
from approvals.policy.python.engine import embedded, file_calls, registry
from approvals.policy.python.engine.registry import FileCall
from approvals.policy.python.model.kinds import STREAM, Class, Instance, Sealed
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import NOTHING, UNKNOWN, Call, Values, one

registry.LIBRARIES.add("matplotlib mpl_toolkits seaborn")
registry.ORDINARY.add("matplotlib.cbook.{boxplot_stats,violin_stats,flatten}")
registry.ORDINARY.add("matplotlib.cbook.{Grouper,CallbackRegistry} cycler.cycler")
registry.CLOSED.add("matplotlib.{cbook,testing,sphinxext,backend_bases,backend_tools}")
registry.CLOSED.add("matplotlib.textpath.{TexManager,dviread}")
registry.NETWORK.names.add("seaborn.{load_dataset,get_dataset_names}")
registry.NETWORK.names.add("seaborn.utils.{load_dataset,get_dataset_names}")
registry.PROCESS.names.add(
    """matplotlib.{texmanager,dviread,backends.backend_pgf,animation.FFMpeg*}
    matplotlib.animation.{ImageMagick*,MovieWriter,FileMovieWriter,writers}"""
)
registry.INSTALLED.add("matplotlib_inline contourpy cycler fontTools kiwisolver pylab pyparsing")
registry.PROCESS.attributes.add("to_html5_video")
_ALIASES = {"plt": "matplotlib.pyplot", "mpl": "matplotlib", "sns": "seaborn"}
registry.IMPLIED.update(_ALIASES)
registry.REEXPORTED.update(_ALIASES, matplotlib="matplotlib")
registry.SETTINGS.add("matplotlib.")
registry.CLASSES.add(r"matplotlib\.\w+\.Figure", lambda values: values)
registry.DECODERS.add("get_data_path get_configdir get_cachedir")
registry.FILE_CALLS.reads("matplotlib.{pyplot.style,style}.{use,context}")
registry.FILE_METHODS.reads("imread rc_file addfont")
registry.FILE_METHODS.writes("imsave print_{png,pdf}")
registry.FILE_METHODS.writes("savefig print_figure", suffix=".png", has_format=True)
registry.FILE_METHODS.writes("PdfPages", opens=STREAM)

registry.LIBRARIES.add("plotly altair")
registry.UNVETTED.add(
    """missingno squarify adjustText.adjust_text matplotlib_venn upsetplot mplfinance.{plot,make_*}
    folium.{Map,Marker,CircleMarker,Circle,PolyLine,Popup,Icon,LayerControl}
    folium.plugins.{HeatMap,MarkerCluster}"""
)
registry.NETWORK.names.add("altair.datasets")
registry.PROCESS.attributes.add("show_in_browser")
registry.CLOSED.add("plotly.{optional_imports,files,validator_cache,io.kaleido}")
registry.INTERNALS.attributes.add("get_module relative_import")
registry.NETWORK.names.add("plotly.io.get_chrome")
registry.PROCESS.names.add("plotly.io.base_renderers")
registry.SETTINGS.add("plotly.{io,express.defaults}.")
registry.CLASSES.add(r"plotly\.graph_obj(ect)?s\.Figure", lambda values: values)
registry.FILE_FAMILIES.add(r"plotly\..*\bwrite_\w+", FileCall(Access.WRITE, 1))
registry.FILE_METHODS.writes("write_image")


@registry.MENTIONS.on(r"plotly\.io\.renderers")
def _renderers(scope: Scope) -> Values:
    """Code may choose among them, but each one holds a command or a folder."""
    return one(Instance(Class(NOTHING, {}), elements=one(Sealed("a Plotly renderer"))))


def _show(scope: Scope, call: Call) -> None:
    """Plotly sets its renderer's attributes from the keywords."""
    if "using" in call.keywords:
        scope.flag(Category.PROCESS, "Has Plotly start a program to show a figure.")
    if "html_directory" in call.keywords:
        file_calls.touch(scope, call.keywords["html_directory"], Access.WRITE)


registry.FAMILIES.add(r"plotly\..*\bshow", _show)
registry.METHODS.add("show", _show)


def _check_setting(scope: Scope, keys: Values, values: Values) -> None:
    """The few Matplotlib settings that start a program or import a module."""
    for key in map(text_of, keys):
        if key.endswith(("usetex", "ffmpeg_path", "convert_path")) and values != one(False):
            scope.flag(Category.PROCESS, "Has Matplotlib start another program.")
        if key == "backend" and any(
            text_of(value).startswith(("module:", DATA, OPAQUE, "pgf"))
            or text_of(value).lower() == "webagg"
            for value in values
        ):
            scope.flag(Category.DYNAMIC_CODE, "Has Matplotlib load an unusual backend.")


registry.ITEM_STORES.append(_check_setting)


@registry.FAMILIES.on(r"(matplotlib|seaborn)(\..*)?")
def _check_settings(scope: Scope, call: Call) -> None:
    for key, values in embedded.settings_in(call):
        _check_setting(scope, one(key), values)


@registry.CHECKED_CALLS.on("matplotlib.{use,pyplot.switch_backend}")
def _use_backend(scope: Scope, call: Call) -> Values:
    _check_setting(scope, one("backend"), call.get(0, "backend"))
    return UNKNOWN
