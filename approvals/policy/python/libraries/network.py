"""Clients and servers of the network."""

from approvals.policy.python.engine import registry

registry.ORDINARY.add("urllib.parse http.HTTPStatus")
registry.NETWORK.names.add(
    """requests httpx aiohttp urllib urllib3 http socket socketserver ssl smtplib ftplib imaplib
    poplib nntplib telnetlib xmlrpc wsgiref asyncore smtpd websocket websockets paramiko boto3
    botocore s3fs gcsfs fsspec azure google grpc pycurl wget dns kafka pika selenium playwright
    scrapy flask fastapi uvicorn dash streamlit gradio yfinance pandas_datareader openai anthropic
    kaggle huggingface_hub datasets transformers wandb mlflow gspread"""
)
registry.INSTALLED.add("certifi idna requests urllib3")
registry.NETWORK.attributes.add("urlopen urlretrieve")
registry.IMPLIED.update(socket="socket", urllib="urllib", requests="requests")
registry.REEXPORTED.add("requests", "requests")
registry.DECODERS.add("unquote unquote_plus urljoin urlunparse urlunsplit")
