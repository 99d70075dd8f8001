"""What the scan finds, and what it leaves. In each example, «» surround what must be found."""

import json
import re

import pytest

from approvals.policy.sensitive.kinds import Kind
from approvals.policy.sensitive.scan import Scan

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "q7Zr2LmX9vKd" + "4TnB8wYc1HsF" + "6gJp3NeU5aRt"
AWS = "AKIA" + "Q7ZR2LMX4VKD4TNB"
AWS_SECRET = RANDOM + "/+aB"
JWT = "eyJ" + "hbGciOiJIUzI1NiJ9." + "eyJ" + "zdWIiOiIxMjMifQ." + RANDOM
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
BODY = "\n".join([(RANDOM * 2)[:64]] * 3)
PREFIXES = "ghp_ github_pat_ sk- sk-proj- sk-ant-api03- xoxb- sk_live_ AIza hf_ mayrun_ whsec_"

EXAMPLES = {
    Kind.SECRET: [
        *(f"using «{prefix}{RANDOM}» now" for prefix in PREFIXES.split()),
        f"«{AWS}»",
        "Staff;;\nuser;password;n\nbob;«hunter2xyz»;1",
        "Staff,,\r\nExported,today,\r\nuser,password,n\r\nbob,«hunter2xyz»,1\r\n",
        "Staff\t\nuser\tpassword\nbob\t«hunter2xyz»",
        f"0  «{AWS[:14]}»...",
        f"0  «sk-{RANDOM[:12]}»…",
        f"cookie «{JWT}».",
        f"0    «{JWT[:18]}»...",
        f"Authorization: Bearer «{RANDOM}»",
        "{'Authorization': 'Basic «dXNlcjpwYXNz»'}",
        f"AccountName=a;AccountKey=«{RANDOM}==»;EndpointSuffix=core.windows.net",
        f"https://a.blob.example/c?sv=2024&sig=«{RANDOM}%3D»&se=1",
        "postgres://app:«hunter2»@db.example.com:5432/app",
        "redis://:«p@ss!w0rd»@cache.example.com",
        f"«{BEGIN}\n{BODY}\nAb==\n{END}»\ndone",
        f"«{BEGIN}\n{BODY}»\nThat was the key",
        f"«{BODY}\n{END}»",
        f"«{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,AB\n\n{BODY}\n{END}»",
        json.dumps({"pem": f"«{BEGIN}\n{BODY}\n{END}»\n"}, ensure_ascii=False),
        "\n".join(f"INFO {line}" for line in f"{BEGIN}\n{BODY}\n{END}»".split("\n")).replace(
            " ", " «", 1
        ),
        'password = "«hunter2hunter2»"',
        'password: str = "«correct horse battery»"',
        'connect(user="app", password="«swordfish»")',
        r'{"password": "«pa\nss\"word»"}',
        r'"{\"password\": \"«hunter2»\"}"',
        'os.environ["DB_PASSWORD"] = "«hunter2»"',
        "DB_PASSWORD=«swordfish»\nDB_PORT=5432",
        "password: «swordfish»",
        "The password for Asha Rao is «tN5Pj^)».",
        "SECRET_KEY = '«insecure-#a$b(g)h=k{}1»'",
        "Server=db;Pwd=«hunter2»;Database=app",
        "mysql --password «hunter2» app",
        "[db]\nuser = app\npassword = «swordfish»\nport = 5432",
        "spring.datasource.password = «sword_fish» ; for now",
        "db:\n  password: «swordfish»  # live\n  client_secret: «topsecret»",
        "DB_PASSWORD «swordfish»\nDBPASS=«hunter2»",
        "[('DB_PASSWORD', '«swordfish»'), ('HOME', '/work')]",
        "curl -s -u asha:«swordfish» https://example.com",
        "curl https://example.com \\\n  --user 'asha:«swordfish»'",
        'run(["curl", "-u", "asha:«swordfish»", url])',
        "mysql -u root -p«swordfish» app",
        "/usr/bin/mysqldump -p'«sword fish»' app",
        "mysql --password «swordfish» app",
        "sshpass -p «swordfish» ssh -p 2222 host; redis-cli -a «hunter2» ping",
        f"User name,Access key ID,Secret access key\nasha,«{AWS}»,«{AWS_SECRET}»",
        f"asha,«{AWS}»,«{AWS_SECRET}»,{'5e1f' * 10}",
        f"«{AWS_SECRET}»\n«{AWS}»",
        "password: <StringArray>\n['«swordfish»', '«hunter2»']\nLength: 2, dtype: str",
        "The password is «hunter2».",
        "<password>«swordfish»</password>",
        f"AWS_SECRET_ACCESS_KEY=«{RANDOM}/+aB»",
        f"aws_secret_access_key = «{RANDOM}»",
        f'{{"apiKey": "«{RANDOM}»", "token": "«{RANDOM}»"}}',
        f"API key: «{RANDOM}»",
        f"GET /v1?api_key=«{RANDOM}»&page=2",
        "user,password\nasha,«swordfish»\nbob,«time4card»\ncy,«my_pass»x\n".replace("»x", "x»"),
        "   user   password\n0  asha  «swordfish»\n1   bob    «hunter2»\nAll rows were read",
        "0    «swordfish»\n1      «hunter2»\nName: password, dtype: object",
        "user             asha\npassword    «swordfish»\nName: 0, dtype: object",
        "{'password': ['«swordfish»', '«a]b,c1»'], 'user': ['asha', 'bob']}",
    ],
    Kind.CARD: [
        "".join(
            f"<td>{order}</td>\n<td>«{card}»</td>\n"
            for order, card in (
                (3416721106840388, 4445195683237419),
                (3163742569583510, 4051450545269141),
                (1949470966279153, 5535470302572399),
            )
        ),
        "«4111111111111111»",
        "«4111 1111 1111 1111» 12/29",
        "«4111 1111 1111 1111» 123",
        "«4111 1111 1111 1111» 2027",
        "paid 2024 «4111 1111 1111 1111»",
        "2024 «4111-1111-1111-1111» 1200 «3782 822463 10005» 1200",
        "1000 «4111 1111 1111 1111» 1200\n1001 «5555 5555 5555 4444» 1200\n"
        "1002 «4012 8888 8888 1881» 1300",
        "«4111\u00a01111\u00a01111\u00a01111»",
        "«5555-5555-5555-4444», «3782 822463 10005», «30569309025904»",
        "«6521111111111110» «6200000000000005» «6759649826438453» «2223003122003222»",
        "0    «4111111111111111».0",
        "n,reference\n1,paid with «4111111111111111»",
        "15/01/2024 «4111 1111 1111 1111» 1200.50",
        "KeyError: '«4111111111111111»'",
        "ValueError: could not convert string to float: '«4111 1111 1111 1111»'",
        "stmt_«4111111111111111».pdf",
        "\x1b[31m«4111\x1b[1m111111111111»\x1b[0m",
        r"'a\n«4111111111111111»\n'",
        "card_number: «4111111111111112», cvv: «123»",
        "Refund the order to «4111111111111111».",
        '{"order": {"paid_with": "«4111111111111111»"}}',
        "order_id,card\n4012888888881881,«4111111111111111»",
        "4000000000000001\n4000000000000003\n4000000000000004\ncard «4111111111111111»",
    ],
    Kind.BANK_ACCOUNT: [
        "                      1957            1394\n"
        "account_no  «57583020577076»  «56416592818367»",
        "«GB82WEST12345698765432»",
        "Pay «DE89 3704 0044 0532 0130 00» 250 EUR",
        "«BE68 5390 0754 7034» FROM",
        "bban: «WEST12345698765432»",
        "iban: «GB00WEST12345698765432»",
        "A/c No. «50100123456789», IFSC HDFC0001234",
        "sort code «20-10-15», account «12345678»",
        "«40-47-84» «70872490»",
        '{"account": {"number": "«12345678»", "balance": 87654321}}',
        "Name;Account Number\r\nAsha;«000123456789»\r\n",
    ],
    Kind.NATIONAL_ID: [
        "«123-45-6789» and «912-70-1234»",
        "id: «123-45-6789»",
        "{'ssn': np.int64(«123456789»)}",
        'ssn,note\n«123456789»,"one\n\ntwo\nthree"\n«223456789»,four',
        "name,channel,ssn\na,upi,«123456789»\nb,card,unknown\nc,upi,«223456789»",
        "«2341 2341 2346»",
        "«ABCPE1234F», «AB 12 34 56 C», «AB123456C»",
        "pan: «abcde1234f»",
        "NHS number «943 476 5919»",
        "The SSN of Asha Rao is «123456789».",
        "df[df['ssn'] == «123456789»]",
        "«234123412346»\n«499118665246»\n«999941057058»",
        '\ufeff"Name, full","socialSecurityNumber"\n"Rao, Asha","«123456789»"',
        "People\n\n| name | Aadhaar No |\n|---|---|\n| Asha | «234123412346» |",
        "name\tnhs_number\nAsha\t«9434765919»",
        "name,ssn\n\nasha,«123456789»\n\nbob,«223456789»\n",
        "name,ssn\nasha,«123456789»\nname,order_id\nbob,223456789",
        "['name', 'ssn']\n['asha', '«123456789»']",
        "ssn\n«123456789»    3\n«23456789»     1\nName: count, dtype: int64",
        "   n          ssn  \\\n0  1  «123456789».0   \n1  2          NaN   \n"
        "\n   total\n0  123456789",
        "Rows:    n        ssn\n0  1  «123456789»",
        "n        ssn\n0  1  «123456789»\n1  2  «223456789»",
        "            ssn\ncity           \nPune  «123456789»",
        "name    ssn        city\n------  ---------  ----\nAsha R  «123456789»  Pune",
        '{"ssn":{"0":«123456789»,"1":«223456789»},"n":{"0":323456789}}',
        '{\n  "ssn": [\n    «123456789»,\n    «223456789»\n  ]\n}',
        "              0          1\nssn   «123456789»  «223456789»\nn     323456789  423456789",
        "               name\nssn                \n«123456789»  Asha Rao\n«223456789»     Cy Li",
        "ssn        name    \n«123456789»  Asha Rao    1390\n«223456789»  Bo          6378",
        '{"columns":["n","ssn"],"index":[0,1],"data":[["a,]",«123456789»],[null,«223456789»]]}',
        "{'columns': ['ssn', 'n'], 'data': [[«123456789», 223456789]], 'n': [[323456789, 1]]}",
        "Sample ssn values: [«123456789», «223456789»]",
        "ssns:\n  - «123456789»\n  - «223456789»",
        r"'name,ssn\nasha,«123456789»\n'",
    ],
    Kind.EMAIL: [
        "Write to «Asha.Rao+x@example.co.uk».",
        "<«o'brien@example.com»>, '«josé@example.com»'",
        "https://example.com/?to=«asha%40example.com»",
        "«asha@example.com».pdf",
    ],
    Kind.PHONE: [
        "«+91 98765 43210» 250",
        "«+14155550123», «+44 (0)20 7946 0958», «+49 30 901820»",
        "«(415) 555-0123» or «415.555.0123» or «1-800-555-0199»",
        "«415 555 0123»",
        "«98765 43210»",
        "«07700 900123», «020 7946 0958», «022-23456789»",
        "Call me on «9876543210».",
        "Phones: «9876543210», «9876543211» and «9876543212»",
        "phone2=«555-0123»",
        "id,7d_mean,phone,amount>100,\n1,2,«9876543210»,True,",
        "   Phone Number  n\n0  «07700 900123»  1",
        "name phone\nasha «9876543210»\nbo «9876543211»",
    ],
    Kind.UPI: [
        "«asha.rao@okhdfcbank» paid «9876543210@ybl».",
        "UPI/DR/123/«asha@paytm»/rent",
        "payer_vpa,n\n«asha@newapp»,1",
    ],
}

ORDINARY = [
    *('password = os.environ["X"]', "token = tokenizer(text)", 'key="date"', "max_tokens=100"),
    *("password = args.password", "connect(password=password)", "def f(password: str): ..."),
    *('input("Password: ") + "abc"', "password: the one that you chose", "password=None"),
    *('api_key = "OPENAI_API_KEY"', 'api_key = "<your key>"', "password=${DB_PASSWORD}"),
    *('f"postgres://{user}:{password}@{host}"', "PWD=/home/asha", "password: ********"),
    *('["user", "password", "address_1"]', "password    object", "has_password: maybe1"),
    *('key="sales_2024_q1_total"', "hf_hub_download_timeout", "mayrun_requests_total_seconds"),
    *("Basic statistics follow", f'if line == "{BEGIN}":', "http://localhost:8000/@asha"),
    *("token  count\nthe    12\ninternationalization  3", "user\npassword\nemail\ncreated_at"),
    *("0.4111111111111111", "4111111111111111.25", "-4111111111111111", "a4111111111111111f"),
    *("order_id: 4111111111111111", "Order 4111111111111111 shipped", "id\n4111111111111111"),
    "0    4111111111111111\nName: order_id, dtype: int64",
    "{'ids': [4111111111111111]}",
    "[4111111111111111, 4111111111111112, 4111111111111113]",
    "4111111111111111\n4111111111111112\n4111111111111113",
    *("[4111 1111 1111 1111]", "2016 2017 2018 2019 2020", "1000 4111 1111 1111 1111 2000"),
    *("12345678-4111-1111-1111-234123412346", "1700000000000", "234123412346", "9876543210"),
    *("mobile    1234567", "7,mobile,2345678901,ok", "account_id: 12345678", "account: 2024-01-15"),
    *("asha@laptop:~$ ls", "@app.route('/')", "a@b", "x@w.T", "x@self.w1", "pkg@1.2.3"),
    *("git@github.com:a/b.git", "icon@2x.png", "ssh://asha@example.com", "q@np.eye(3)"),
    *("+0.12345678", "+12.3456789", "2024-01-15 10:00:00+05:30", "192.168.100.1000"),
    *("Phone    1234567", "Total accounts: 12345678", "calls: 2345678901", "a@b.real"),
    *("Decimal('+35236450.6')", "user_pass = '%s:%s'", "def f(a, password):\n    g(a, b=1)"),
    "channel         order_id\n   card 4111111111111111",
    *("user, password = decode(entry['auth'])", "secret = base64.b64decode(text[6:])"),
    *("secrets: Optional[List[Secret]] = None", "return password1, password2"),
    *("The --password option is", 'f"password={password!r}"', "KEY = SECRET_KEY = 'AWS_KEY_ID'"),
    *("2015 2016 2017 2018 2019 2020", "[2024 4111 1111 1111 1111]"),
    *("[  12 4111 1111 1111 1111 2027   13]", " 4111 1111 1111 1111 2027]]"),
    "[4111111111111111, 4012888888881881, 5555555555554444, 4111111111111112, 4111111111111113]",
    *("password = None", "password = getpass()", "password = row[1]", "password = password"),
    *("self.password = value", "password = new_password", "if password == given:"),
    *("password = first if a else b", "DB_PASSWORD loaded", "api_key: configured"),
    *("docker run -u 1000:1000 --name mysql -p3306:3306", "mysql -u root -p app", "mkdir -pv abc"),
    *('curl -u "$USER:$PASSWORD" host', "curl host | sort -u a:bcd", AWS_SECRET),
    '{"columns":["order_id"],"data":[[4111111111111111]]}',
    "              2023        2024\nmobile  2345678901  3456789012",
    *("[98765 43210]", "65536 65536", "part no: 123-45-6789", "12-03-21 12345678"),
]


def shown(text):
    for hit in reversed(Scan(text).hits()):
        text = f"{text[: hit.start]}«{text[hit.start : hit.end]}»{text[hit.end :]}"
    return text


def unmarked(example):
    return re.sub("[«»]", "", example)


@pytest.mark.parametrize(
    ("kind", "example"), [(kind, example) for kind in EXAMPLES for example in EXAMPLES[kind]]
)
def test_a_value_is_found_whole_and_without_its_label(kind, example):
    text = unmarked(example)

    assert shown(text) == example
    assert {hit.kind for hit in Scan(text).hits()} == {kind}


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_output_is_left_alone(text):
    assert shown(text) == text


@pytest.mark.parametrize(
    "spellings",
    [
        ["4111111111111111", "4111 1111 1111 1111", "4111-1111-1111-1111", "4111111111111111.0"],
        ["+91 98765 43210", "+919876543210", "098765 43210", "phone: 919876543210"],
        ["+1 415 555 0123", "(415) 555-0123", "1-415-555-0123", "tel: 4155550123"],
        ["+44 (0)20 7946 0958", "020 7946 0958", "+442079460958"],
        ["Asha@Example.com", "asha@example.com"],
        ["012-34-5678", "ssn: 12345678"],
        ["GB82WEST12345698765432", "GB82 WEST 1234 5698 7654 32"],
        [f"{BEGIN}\n{BODY}\n{END}", repr(f"{BEGIN}\n{BODY}\n{END}")],
    ],
)
def test_a_value_is_the_same_however_it_is_written(spellings):
    found = [[(hit.kind, hit.value) for hit in Scan(text).hits()] for text in spellings]

    assert len(found[0]) == 1
    assert found == [found[0]] * len(spellings)


def test_values_that_overlap_become_one_hit_of_the_graver_kind():
    (hit,) = Scan("4111111111111111@example.com").hits()

    assert (hit.start, hit.end, hit.kind) == (0, 28, Kind.CARD)
