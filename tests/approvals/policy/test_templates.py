import pytest

IMPORTS = "import jinja2; from jinja2 import Environment, Template\n"


@pytest.mark.parametrize(
    "template",
    [
        "<style>td { color: red }</style>{# a note #}{{ title | upper }}",
        "{%- for k, v in totals.items() if v > 0 -%}{{ loop.index }}. {{ k }}{% endfor %}",
        "{{ '%.1f' | format(row['net sales'] * 100) }} {{ '{:,.0f}'.format(row.n) }}",
        "{% if (a or b) and c in ['x', 'y'] %}{{ names[:3] | join(', ') }}{% else %}-{% endif %}",
    ],
)
@pytest.mark.parametrize("make", ["Template", "Environment(autoescape=True).from_string"])
def test_a_template_that_fills_in_values_is_ordinary(found, make, template):
    assert found(f"{IMPORTS}{make}({template!r}).render(title=x)") == []


@pytest.mark.parametrize(
    "template",
    [
        "{{ cycler.__init__ }}",
        "{{ cycler . __init__ }}",
        "{{ cycler['__init__'] }}",
        "{{ cycler['_' '_init__'] }}",
        "{{ cycler['\\x5f_init__'] }}",
        "{{ cycler[name] }}",
        "{{ cycler[0-0-0-0 or name] }}",
        "{{ cycler | attr(name) }}",
        "{{ rows | map(attribute=name) }}",
        "{{ rows | join('', name) }}",
        "{{ '{0.__init__}'.format(cycler) }}",
        "{{ '{0.__init__}' '{:s}'.format(cycler) }}",
        "{{ text.format(cycler) }}",
        "{{ df.to_csv('a.csv') }}",
        "{{ rows.gi_frame }}",
        "{{ run('a') }}",
        "{{ (run)('a') }}",
        "{{ in('a') }}",
        "{{ 1 if in('a') }}",
        "{{ x | default(run)('a') }}",
        "{{ {'upper': run}.upper('a') }}",
        "{{ '}}' ~ cycler.__init__ }}",
        "{% include 'a.txt' %}",
        "{% filter attr(name) %}{% endfilter %}",
        "{{ unclosed",
    ],
)
def test_a_template_that_could_do_more_is_not(found, template):
    assert found(f"{IMPORTS}Template({template!r})") == [(2, "dynamic-code")]


@pytest.mark.parametrize(
    "code",
    [
        "Template(open('a.j2').read())",
        "Template(f'<h1>{df.title[0]}</h1>')",
        "Template('<< a.__class__ >>', variable_start_string='<<')",
        "Template('', **options)",
        "Template('').environment",
        "type(Template(''))(text)",
        "max(Template(''), 0, key=id).environment",
        "Template.environment_class()",
        "class Mine(Template): pass",
        "df.text.map(Template)",
        "env = Environment(); env.variable_start_string = '<<'",
        "Environment().from_string(text)",
        "Environment(extensions=['a.b'])",
        "jinja2.FileSystemLoader('.')",
        "df.style.env.from_string(text)",
        "type(df.style.template_html)(text)",
        "df.style.loader.searchpath = ['.']",
        "df.style.format('{}').env.add_extension('a.b')",
        "df.style.loader._template_root = '.'",
        "type(df.style.loader.load(e, 'html.tpl'))(text)",
        "df.agg('style').env",
        "pd.io.formats.style.Styler(df).env",
        "df.style.from_custom_template('.', 'a.tpl')",
        "from pandas.io.formats.style import jinja2 as j; j.Template(text)",
    ],
)
def test_no_other_route_leads_to_a_template(found, code):
    assert found(IMPORTS + code) == [(2, "dynamic-code")]


def test_a_styled_table_and_a_column_named_like_its_engine_are_ordinary(found):
    assert found("df.style.format('{:.1f}').to_html('a.html')") == []
    assert found("print(df.env, df.loader)") == []
