"""Finding a checkpoint, telling it from others, and checking that the engine serves it exactly."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import torch
from huggingface_hub import constants as hub_settings
from huggingface_hub import errors as hub_errors
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.utils import httpx
from safetensors import SafetensorError

from steering.errors import SteeringError, one_line

ARCHITECTURES = ("llama", "qwen2", "qwen3")
SAMPLES, SAMPLE_BYTES = 512, 1024
OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@contextmanager
def hub_failures(name: str) -> Iterator[None]:
    """Load from the cache if the Hub is out of reach, and turn whatever else goes wrong into one line."""
    try:
        with offline_if_unreachable(name):
            yield
    except (OSError, ValueError, httpx.HTTPError, SafetensorError) as error:
        raise SteeringError(f"The model {name} {_reason(name, error)}") from error


@contextmanager
def offline_if_unreachable(name: str) -> Iterator[None]:
    """Without this, each optional file that a cached model lacks costs half a minute of retries."""
    before = hub_settings.HF_HUB_OFFLINE
    if not before and not Path(name).is_dir():
        try:
            get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=hub_settings.HF_HUB_ETAG_TIMEOUT)
        except httpx.TransportError:
            hub_settings.HF_HUB_OFFLINE = True
        except hub_errors.HfHubHTTPError:
            pass  # the Hub answered, and loading will say what is wrong
    try:
        yield
    finally:
        hub_settings.HF_HUB_OFFLINE = before


def _reason(name: str, error: Exception) -> str:
    def caused_by(*kinds: type[Exception]) -> bool:
        return isinstance(error, kinds) or isinstance(error.__cause__, kinds)

    if caused_by(hub_errors.GatedRepoError):
        return f"is gated. Accept its licence at huggingface.co/{name}, then run `hf auth login`."
    if caused_by(hub_errors.LocalEntryNotFoundError, httpx.TransportError):
        return "is not cached, and the Hugging Face Hub did not supply it. Check the name and the network."
    if caused_by(hub_errors.RepositoryNotFoundError, hub_errors.HFValidationError):
        return (
            "is neither a folder nor a model on the Hugging Face Hub. Check the name, or run `hf auth login`."
        )
    if caused_by(SafetensorError):
        return "has a weights file that is damaged or cut short. Download or copy it again."
    if Path(name).is_dir() and not (Path(name) / "config.json").exists():
        return "has no config.json. Name a folder that save_pretrained wrote, with any adapter merged in."
    return f"could not be loaded: {one_line(error)}"


def find_revision(name: str, revision: str | None) -> str:
    """A hub model's commit, or a digest of a folder's configuration and weights."""
    if not Path(name).is_dir():
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    digest = hashlib.sha256((Path(name) / "config.json").read_bytes())
    for path in sorted(Path(name).glob("*.safetensors")) + sorted(Path(name).glob("*.bin")):
        # Samples spread through each file tell fine-tunes apart without reading gigabytes.
        with path.open("rb") as file:
            for sample in range(SAMPLES):
                file.seek(path.stat().st_size * sample // SAMPLES)
                digest.update(file.read(SAMPLE_BYTES))
    return digest.hexdigest()[:40]


def loaded_revision(module: Any) -> str:
    """The revision that a loaded model came from, or a digest of its weights if it came from nowhere."""
    name = module.name_or_path
    if name and (Path(name) / "config.json").is_file():
        return find_revision(name, None)
    cached = (
        try_to_load_from_cache(name, "config.json") if name.count("/") == 1 and name[0].isalnum() else None
    )
    return Path(cached).parent.name if isinstance(cached, str) else weights_digest(module)


def weights_digest(module: Any) -> str:
    digest = hashlib.sha256()
    for weight in module.parameters():
        if not weight.is_meta:
            values = weight.detach().flatten()
            digest.update(values[:: max(1, len(values) // SAMPLES)].float().cpu().numpy().tobytes())
    return digest.hexdigest()[:40]


def check_architecture(name: str, config: Any) -> None:
    if config.model_type not in ARCHITECTURES:
        raise SteeringError(f"{name} is a {config.model_type} model. Supported: {', '.join(ARCHITECTURES)}.")
    if config._attn_implementation not in (None, "sdpa", "eager"):
        raise SteeringError(
            f"{name} uses {config._attn_implementation}, which takes no token-tree mask. "
            'Call set_attn_implementation("sdpa") on it first.'
        )
    if config.rope_parameters["rope_type"] == "longrope":
        raise SteeringError(
            f"{name} uses longrope, so a text's result would depend on its batch. It is not supported."
        )


def key_value_width(config: Any) -> int:
    """Numbers in one token's key, or value, at one layer."""
    head = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return head * config.num_key_value_heads


def count_parameters(config: Any) -> int:
    groups = config.num_attention_heads // config.num_key_value_heads
    block = 3 * config.intermediate_size + 2 * key_value_width(config) * (1 + groups)
    embeddings = config.vocab_size * (1 if config.tie_word_embeddings else 2)
    return config.hidden_size * (config.num_hidden_layers * block + embeddings)


def free_memory() -> int:
    """Bytes that this process can still take. Past a container's or a job's limit it is killed unwarned."""
    used = psutil.Process().memory_info().rss
    return max(0, min([psutil.virtual_memory().available, *(limit - used for limit in _memory_limits())]))


def _memory_limits() -> Iterator[int]:
    """Those of this process's control groups and their parents, which psutil does not see."""
    limit_files = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # version 2, and version 1
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in limit_files:
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # no such file here, or "max"
                    yield int((CGROUP_ROOT / controller / folder / limit_files[controller]).read_text())


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def default_dtype(device: str) -> torch.dtype:
    """bfloat16 where the hardware computes in it, since emulating it is slower than float32."""
    if device.startswith("cuda"):
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
