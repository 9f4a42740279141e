"""Strict stand-ins for the hosted providers. Each speaks its wire format, keeps a bill, and rejects what they do.

provider = Anthropic()
with ScriptedServer(script, provider) as server:
    config = {"model": server.model, ...}
provider.account.usd, provider.account.rejections

Each rule names its source. Where the source gives no wording for an error, the wording is approximate. None of this
was compared with a live server. Prices are those of LiteLLM's table, and a token is four characters.
"""

from tests.providers.anthropic import Anthropic
from tests.providers.deepseek import DeepSeek
from tests.providers.gemini import Gemini
from tests.providers.ollama import Ollama
from tests.providers.openai import OpenAI
from tests.providers.openai_responses import OpenAIResponses
from tests.providers.openrouter import OpenRouter
from tests.providers.vllm import VLLM

HOSTED = [OpenAI, OpenAIResponses, Anthropic, Gemini, DeepSeek, OpenRouter]
ALL = [*HOSTED, VLLM, Ollama]
