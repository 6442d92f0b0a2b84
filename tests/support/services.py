"""Doubles of hosted services. Each makes a loopback server answer as docs/servers.md says that its service does.

`model` is a function from a request to the reply that the service would give if it took the request.
"""

import json

from tests.support.server import completion, error

OTHERS = [{"id": "one"}, {"id": "other"}]


def changed(reply, finish=None, **fields):
    status, body = reply
    (choice,) = body["choices"]
    return status, body | fields | {"choices": [choice | {"finish_reason": finish or choice["finish_reason"]}]}


def together(server, model):
    def reply(request):
        if not isinstance(request.get("prompt", ""), str):
            return error(400, "Input validation error: prompt must be a string")  # The wording is a guess.
        return changed(model(request), finish="eos")

    server.listing = 200, [*OTHERS, {"id": "m", "type": "chat", "context_length": 131072}]
    server.reply = reply


def anthropic(server, model):
    def reply(request):
        if "temperature" in request and "top_p" in request:
            message = "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
            return error(400, message, type="invalid_request_error", param=None)
        return model({name: value for name, value in request.items() if name != "response_format"})

    server.listing = error(401, "Invalid bearer token", type="authentication_error")
    server.reply = reply


def gemini_error(message):
    return 400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}]


def gemini(server, model):
    def reply(request):
        if "seed" in request:
            return gemini_error('Invalid JSON payload received. Unknown name "seed": Cannot find field.')
        return model(request)

    server.models = [{"id": f"models/{name}", "owned_by": "google"} for name in ("m", "other")]
    server.reply = reply


def fireworks(server, model):
    def reply(request):
        limit = request.get("max_tokens") or request["max_completion_tokens"]
        if limit > 4096 and not request.get("stream"):
            return error(400, "Requests with max_tokens > 4096 must have stream=true")
        return model(request)

    server.reply = reply


def openai_reasoning(server, model, thinks_for=lambda request: 3000):
    """The organisation is not verified, and so may not stream."""

    def reply(request):
        if "max_tokens" in request:
            message = "Unsupported parameter: 'max_tokens' is not supported with this model."
            return error(400, f"{message} Use 'max_completion_tokens' instead.", param="max_tokens")
        for name in ("temperature", "top_p"):
            if name in request:
                return error(400, f"Unsupported value: '{name}' is not supported with this model.", param=name)
        if request.get("stream"):
            return error(400, "Your organization must be verified to stream this model.", param="stream")
        if request["max_completion_tokens"] <= thinks_for(request):
            message = "Could not finish the message because max_tokens or model output limit was reached."
            return error(400, f"{message} Please try again with higher max_tokens.", param=None)
        return changed(model(request), usage={"completion_tokens_details": {"reasoning_tokens": thinks_for(request)}})

    server.reply = reply


def openrouter(server, model, flags=lambda request: False):
    def reply(request):
        if flags(request):
            metadata = {"reasons": ["violence"], "flagged_input": request["messages"][-1]["content"][:100]}
            return error(403, "m requires moderation", code=403, metadata=metadata)
        return model(request)

    server.models = [*OTHERS, {"id": "m"}]
    server.reply = reply


def ollama(server, model):
    def reply(request):
        if not isinstance(request.get("prompt", ""), str):
            return error(
                400, "json: cannot unmarshal array into Go struct field CompletionRequest.prompt of type string"
            )
        return model(request)

    server.reply = reply


def deepseek(server, model):
    def reply(request):
        if request.get("response_format", {}).get("type") == "json_schema":
            return error(400, "This response_format type is unavailable now", param=None, code="invalid_request_error")
        return model(request)

    server.reply = reply


def unconstrained_judge(request):
    """Keeps to the reply's schema only if it is given one. If that is in the prompt, it writes a code block."""
    reply = json.dumps({"quotation": "", "mentions": False, "relies": False})
    if "response_format" in request:
        return completion(reply)
    if '"type": "boolean"' in request["messages"][-1]["content"]:
        return completion(f"```json\n{reply}\n```")
    return completion(reply.replace("false", '"No"'))
