"""Convert a Llama-architecture safetensors checkpoint to the GGUF file that llama.cpp loads."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, which safetensors then reads)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from burnish.errors import InputError

_USE_GGUF = "Name a GGUF build of the model instead."


def convert(folder: Path, target: Path, quantization: str) -> None:
    config = _read(folder / "config.json")
    if config.get("model_type") != "llama":
        raise InputError(
            f"{folder}: the architecture is '{config.get('model_type')}', and only 'llama' converts. {_USE_GGUF}"
        )
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_shape(writer, config, folder)
    _add_tokenizer(writer, config, folder)
    _add_weights(writer, config, folder, gguf.GGMLQuantizationType[quantization])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as part of a model ({error}).") from None


def _heads(config: dict[str, Any]) -> tuple[int, int]:
    return config["num_attention_heads"], config.get("num_key_value_heads") or config["num_attention_heads"]


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path) -> None:
    heads, kv_heads = _heads(config)
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    rope = {"rope_theta": config.get("rope_theta", 10000.0)}
    rope |= config.get("rope_scaling") or config.get("rope_parameters") or {}
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    scaling = rope.get("rope_type", rope.get("type", "default"))
    if scaling == "llama3":
        writer.add_tensor("rope_freqs.weight", _llama3_stretch(rope, head_size))
    elif scaling != "default":
        raise InputError(f"{folder}: '{scaling}' position scaling does not convert. {_USE_GGUF}")


def _llama3_stretch(rope: dict[str, Any], head_size: int) -> NDArray[np.float32]:
    """How much each rotary frequency slows: not at all if short, by `factor` if long, blended between."""
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, head_size, 2) / head_size)
    turns = rope["original_max_position_embeddings"] / wavelengths
    kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / rope["factor"]), dtype=np.float32)


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    by_id = {number: token for token, number in dict(tokenizer["model"]["vocab"]).items()}
    kinds = dict.fromkeys(by_id, gguf.TokenType.NORMAL)
    for added in tokenizer.get("added_tokens", []):
        by_id[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    numbers = range(config["vocab_size"])
    sentencepiece = bool(tokenizer["model"].get("byte_fallback"))
    if sentencepiece:
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(number) for number in numbers])  # pieces are listed in merge order
        kinds |= {n: gguf.TokenType.BYTE for n, token in by_id.items() if len(token) == 6 and token.startswith("<0x")}
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_splitter(tokenizer, folder))
    writer.add_token_list([by_id.get(number, f"[unused {number}]") for number in numbers])
    writer.add_token_types([kinds.get(number, gguf.TokenType.UNUSED) for number in numbers])
    gguf.SpecialVocab(folder, load_merges=not sentencepiece).add_to_gguf(writer, quiet=True)


def _splitter(tokenizer: dict[str, Any], folder: Path) -> str:
    """llama.cpp's name for the way this tokenizer cuts text before merging. A wrong one garbles every prompt."""
    first = tokenizer.get("pre_tokenizer") or {}
    steps = first.get("pretokenizers", [first])
    match [step.get("type") for step in steps]:
        case ["ByteLevel"]:
            return "gpt-2"
        case ["Digits", "ByteLevel"]:
            return "smollm"
        case ["Split", "ByteLevel"] if r"\p{N}{1,3}" in steps[0]["pattern"].get("Regex", ""):
            return "llama-bpe"
    raise InputError(f"{folder}: this kind of tokenizer does not convert. {_USE_GGUF}")


def _add_weights(
    writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path, kind: gguf.GGMLQuantizationType
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = dict(zip(("q_proj", "k_proj"), _heads(config), strict=True))
    for shard in sorted(folder.glob("*.safetensors")):
        with safe_open(shard, framework="numpy") as tensors:
            for source in tensors.keys():  # noqa: SIM118  (not a dict)
                if source.endswith("rotary_emb.inv_freq"):
                    continue
                name = names.get_name(source, try_suffixes=(".weight", ".bias"))
                if name is None:
                    raise InputError(f"{shard}: '{source}' is not a plain Llama tensor. {_USE_GGUF}")
                weights = tensors.get_tensor(source)
                if count := heads.get(source.split(".")[-2]):
                    weights = _interleave(weights, count)
                stored = _storage(name, weights.shape, kind)
                blocks = np.array_split(weights, 1 + weights.size // 4_000_000)  # bounds the float32 copies
                packed = np.concatenate([gguf.quantize(block.astype(np.float32), stored) for block in blocks])
                writer.add_tensor(name, packed, raw_dtype=stored)


def _interleave(weights: NDArray[Any], heads: int) -> NDArray[Any]:
    """Checkpoints keep each head's rotary pairs in two halves; llama.cpp wants them side by side."""
    order = np.arange(len(weights)).reshape(heads, 2, -1).transpose(0, 2, 1).ravel()
    return weights[order]


def _storage(name: str, shape: tuple[int, ...], kind: gguf.GGMLQuantizationType) -> gguf.GGMLQuantizationType:
    if len(shape) == 1 or shape[-1] % gguf.GGML_QUANT_SIZES[kind][0]:
        return gguf.GGMLQuantizationType.F32
    if kind == gguf.GGMLQuantizationType.Q4_0 and name in ("token_embd.weight", "output.weight"):
        return gguf.GGMLQuantizationType.Q8_0  # the vocabulary suffers most from four bits
    return kind
