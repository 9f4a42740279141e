"""A vLLM server with a small context."""

from typing import Literal

from tests.providers.base import require
from tests.providers.chat import Chat
from tests.providers.script import Json, Request, Response

_MODEL = "Qwen/Qwen3-8B"


class VLLM(Chat):
    """`wording` picks the release whose messages it gives. Only the latest lowers an output limit that does not fit."""

    path = "/chat/completions"
    reasoning_field = "reasoning"
    errors = {
        "bad_key": Response(status=401, body={"error": "Unauthorized"}),
        "no_model": Response(f"The model `{_MODEL}` does not exist.", status=404),
        "busy": Response("The engine is not ready.", status=503),
    }

    def __init__(
        self,
        wording: Literal["oldest", "older", "recent", "latest"] = "recent",
        *,
        context: int = 16_384,
        auto_tool_choice: bool = True,
        prefix: str = "hosted_vllm",
    ) -> None:
        super().__init__()
        self.name = f"{prefix}/{_MODEL}"
        self._wording, self._context, self._auto_tool_choice = wording, context, auto_tool_choice

    def describe(self, path: str) -> Json | None:
        model = {"id": _MODEL, "object": "model", "owned_by": "vllm", "max_model_len": self._context}
        return {"object": "list", "data": [model]} if path.endswith("/models") else None

    def check(self, request: Request) -> None:
        super().check(request)
        body = request.body
        # https://github.com/vllm-project/vllm/issues/9986
        require(
            self._auto_tool_choice or not body.get("tools") or body.get("tool_choice", "auto") != "auto",
            '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
        )
        prompt, output = sum(block.tokens for block in self.blocks(request)), self.output_limit(body) or 0
        complaint = self._too_long(prompt, output) if prompt + output > self._context else None
        require(not complaint, complaint or "")

    def _too_long(self, prompt: int, output: int) -> str | None:
        context = self._context
        limit = f"This model's maximum context length is {context} tokens"
        match self._wording:
            # https://github.com/vllm-project/vllm/issues/20409
            case "oldest":
                return (
                    f"{limit}. However, you requested {prompt + output} tokens ({prompt} in the messages, {output} in "
                    "the completion). Please reduce the length of the messages or completion."
                )
            # This wording and the next are the server's own, as many projects quote them.
            case "older" if prompt < context:
                return (
                    f"'max_tokens' or 'max_completion_tokens' is too large: {output}. {limit} and your request has "
                    f"{prompt} input tokens ({output} > {context} - {prompt})."
                )
            case "older":
                return f"{limit}. However, your request has {prompt} input tokens. Please reduce their length."
            # https://github.com/vllm-project/vllm, vllm/renderers/params.py
            case _ if output > context:
                return (
                    f"max_tokens={output} cannot be greater than max_model_len={context}. "
                    "Please request fewer output tokens."
                )
            case "recent":
                # It stops counting at the first token too many, so this says nothing of the prompt's real length.
                counted = context - output + 1
                return (
                    f"{limit}. However, you requested {output} output tokens and your prompt contains at least "
                    f"{counted} input tokens, for a total of at least {context + 1} tokens. Please reduce the length "
                    "of the input prompt or the number of requested output tokens. "
                    f"(parameter=input_tokens, value={counted})"
                )
            case _ if prompt > context:
                return (
                    f"{limit}. However, your prompt contains at least {context + 1} input tokens, which exceeds this "
                    "limit even without any output tokens. Please reduce the length of the input prompt."
                )
        return None

    def error(self, status: int, message: str) -> Json:
        kind = {400: "BadRequestError", 404: "NotFoundError"}.get(status, "InternalServerError")
        error = {"message": message, "type": kind, "param": None, "code": status}
        return {"object": "error", **error} if self._wording == "oldest" else {"error": error}

    def midway_error(self, head: Json, whole: Json) -> Json:
        return {"error": {"message": "EngineCore encountered an issue.", "type": "InternalServerError", "code": 500}}
