"""The requests of Amazon Bedrock's Titan and Cohere embedding models."""

import json
from typing import Any

from erstwhile.model.errors import Unavailable
from erstwhile.system.embedders.remote import Failure, Limits, refusal, unanswered
from erstwhile.system.settings.sections import EmbedderSettings

_CREDENTIALS = "your AWS credentials, and that they may invoke this model in this region"


class Bedrock:
    """The embedding request of a Titan or Cohere model on Amazon Bedrock."""

    name = "Amazon Bedrock"

    def __init__(self, chosen: EmbedderSettings) -> None:
        self._chosen = chosen
        self._cohere = "cohere.embed" in chosen.model
        if not self._cohere and "titan-embed-text" not in chosen.model:
            raise Unavailable(
                "On Bedrock, `model` is a Titan Text Embeddings or a Cohere Embed model, "
                "such as amazon.titan-embed-text-v2:0 or cohere.embed-multilingual-v3."
            )
        if self._cohere:
            # Cohere v3 takes 2,048 characters. Its limit of 512 tokens shows only as an error, which halves the text.
            self.limits = Limits(texts=96, tokens=2048 if "-v3" in chosen.model else 8192)
        else:
            self.limits = Limits(texts=1, tokens=8192)
        if (chosen.batch_size or 1) > self.limits.texts:
            raise Unavailable(f"{chosen.model} takes {self.limits.texts} at a time. Lower or remove `batch_size`.")
        self._client = _client(chosen)

    def request(self, texts: list[str], *, query: bool) -> list[Any]:
        try:
            return self._ask_cohere(texts, query) if self._cohere else [self._ask_titan(texts[0])]
        except (KeyError, TypeError, ValueError):
            raise Failure("answered without vectors. Check `model`") from None

    def _ask_titan(self, text: str) -> Any:
        body: dict[str, Any] = {"inputText": text}
        if self._chosen.dimensions:
            body["dimensions"] = self._chosen.dimensions
        return self._invoke(body)["embedding"]

    def _ask_cohere(self, texts: list[str], query: bool) -> list[Any]:
        input_type = "search_query" if query else "search_document"
        body: dict[str, Any] = {"texts": texts, "input_type": input_type, "truncate": "NONE"}
        if self._chosen.dimensions:
            body["output_dimension"] = self._chosen.dimensions
        found = self._invoke(body)["embeddings"]
        return list(found["float"] if isinstance(found, dict) else found)

    def _invoke(self, body: dict[str, Any]) -> Any:
        from botocore import exceptions

        kind = "application/json"
        try:
            answer = self._client.invoke_model(
                modelId=self._chosen.model, body=json.dumps(body), contentType=kind, accept=kind
            )
            return json.loads(answer["body"].read())
        except exceptions.ClientError as error:
            meta = error.response["ResponseMetadata"]
            message = error.response["Error"].get("Message") or ""
            raise refusal(meta["HTTPStatusCode"], message, meta["HTTPHeaders"], credentials=_CREDENTIALS) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise unanswered(f"can't be reached ({type(error).__name__})") from None
        except exceptions.BotoCoreError as error:
            raise Failure(f"could not be asked ({type(error).__name__}). Check {_CREDENTIALS}") from None


def _client(chosen: EmbedderSettings) -> Any:
    try:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError
    except ImportError:
        raise Unavailable("Bedrock needs boto3, from the `bedrock` extra: pip install 'erstwhile[bedrock]'") from None
    config = Config(
        connect_timeout=chosen.timeout,
        read_timeout=chosen.timeout,
        retries={"total_max_attempts": 1},  # boto3's own retries would not heed a caller's deadline.
        ignore_configured_endpoint_urls=True,  # Only config.toml says where text goes.
        proxies={} if chosen.is_loopback else None,
    )
    try:
        session = boto3.Session(region_name=chosen.region or None)
        return session.client("bedrock-runtime", endpoint_url=chosen.url or None, config=config)
    except BotoCoreError as error:
        raise Unavailable(
            f"Amazon Bedrock is not set up ({type(error).__name__}). Check `region`, and {_CREDENTIALS}."
        ) from None
