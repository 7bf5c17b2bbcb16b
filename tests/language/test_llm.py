"""With a tokenizer trained here and a tiny random GPT-2, so that nothing is downloaded."""

import pickle

import pytest
import tokenizers
import torch
import transformers
from support.contracts import ODD_TEXTS, reloaded

from imm import InfiniteMarkovModel
from imm.llm import Drafter, Interpolation
from language.corpora import BOOK, TEA

EOS = 0


@pytest.fixture(scope="module")
def tokenizer():
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(BOOK, vocab_size=600, special_tokens=["<eos>"], show_progress=False)
    backend = tokenizers.Tokenizer.from_str(trained.to_str())
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<eos>")


@pytest.fixture(scope="module")
def llm():
    torch.manual_seed(0)
    sizes = {"vocab_size": 608, "n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 64}
    config = transformers.GPT2Config(
        **sizes, initializer_range=0.5, bos_token_id=EOS, eos_token_id=EOS, pad_token_id=EOS
    )
    return transformers.GPT2LMHeadModel(config).double().eval()


def test_the_tokenizer_is_saved_with_the_model(tokenizer):
    lm = InfiniteMarkovModel(tokenizer)
    lm.learn_many([*TEA, "smörgås 🎉 på"] * 20 + ODD_TEXTS)
    assert lm.log_prob(TEA[0]) == lm.log_prob(tokenizer.encode(TEA[0]))
    for twin in reloaded(lm), pickle.loads(pickle.dumps(lm)):
        assert twin.generate("pour the", temperature=0) == " tea and pass the milk"
        assert "".join(twin.generate_stream("smörgås", temperature=0)) == " 🎉 på"
        assert twin.complete("the ket")[0].text == "kettle"


def test_interpolation_is_the_weighted_sum(tokenizer):
    lm = InfiniteMarkovModel(tokenizer)
    lm.learn_many(TEA)
    ids, scores = (
        tokenizer.encode("pour the"),
        torch.randn(1, 608, generator=torch.Generator().manual_seed(0)),
    )
    processor, row = Interpolation(lm, 0.25, eos_token_id=EOS), lm.distribution([ids])[0]
    ours = torch.cat([row[:600], torch.zeros(8)])
    ours[EOS] += row[600]
    padded = torch.tensor([[EOS, EOS, *ids]])
    assert torch.allclose(
        processor(padded, scores)[0].exp(), 0.75 * scores[0].softmax(0) + 0.25 * ours, atol=1e-6
    )
    scores[0, ours.argmax()] = -torch.inf
    assert processor(padded, scores)[0, ours.argmax()] == -torch.inf
    assert processor(padded, scores).exp().sum() == pytest.approx(1, abs=1e-5)


def test_generation_hears_what_was_just_learned(tokenizer, llm):
    lm = InfiniteMarkovModel(tokenizer)
    processor, prompt = Interpolation(lm, 0.9, EOS), tokenizer("pour", return_tensors="pt").input_ids
    lm.learn_many(TEA * 20)
    assert (
        tokenizer.decode(llm.generate(prompt, max_new_tokens=30, logits_processor=[processor])[0])
        == f"{TEA[3]}<eos>"
    )


@pytest.mark.parametrize(
    "options", [{}, {"repetition_penalty": 1.5}, {"max_new_tokens": 1}, {"max_new_tokens": 4}], ids=str
)
def test_drafting_gives_the_same_output_in_fewer_passes(tokenizer, llm, options):
    lm, passes = InfiniteMarkovModel(608), []
    drafter, options = Drafter(lm), {"max_new_tokens": 40, **options}
    prompt = tokenizer(TEA[0], return_tensors="pt").input_ids
    expected = llm.generate(prompt, **options)
    with llm.register_forward_hook(lambda *_: passes.append(passes.pop() + 1)):
        for lesson in (
            [[*expected[0, :20].tolist(), 5, 6, 7]],
            [expected[0]] * 20,
        ):  # drafts that go wrong, and right ones
            lm.learn_many(lesson * 3)
            passes.append(0)
            assert torch.equal(llm.generate(prompt, custom_generate=drafter.decode, **options), expected)
    assert passes[1] <= 1 + (expected.shape[1] - prompt.shape[1]) // 8


def test_a_draft_is_cut_at_the_end_token(tokenizer, llm):
    prompt = tokenizer(TEA[0], return_tensors="pt").input_ids
    whole, lm = llm.generate(prompt, max_new_tokens=20), InfiniteMarkovModel(608)
    lm.learn_many([whole[0]] * 30)
    options = {"max_new_tokens": 20, "eos_token_id": whole[0, prompt.shape[1] + 3].item()}
    drafted = llm.generate(prompt, custom_generate=Drafter(lm).decode, **options)
    assert torch.equal(drafted, llm.generate(prompt, **options))
    assert drafted.shape[1] <= prompt.shape[1] + 4


def test_a_new_drafter_copies_a_repeat():
    drafter = Drafter(InfiniteMarkovModel(608), max_tokens=5)
    assert drafter([1, 2, 3, 4, 5, 9, 1, 2, 3]).tolist() == [4, 5, 9, 1, 2]
    assert Drafter(InfiniteMarkovModel(608), min_probability=0.9)([]).tolist() == []


def test_what_is_not_supported_is_refused(llm):
    with pytest.raises(TypeError, match="tokenizer"):
        Drafter(InfiniteMarkovModel())
    with pytest.raises(ValueError, match="do_sample"):
        llm.generate(
            torch.tensor([[1]]), do_sample=True, custom_generate=Drafter(InfiniteMarkovModel(608)).decode
        )


def test_a_short_repeat_wins_only_where_the_model_is_unsure():
    lm = InfiniteMarkovModel(100)
    lm.learn_many(message for number in range(50) for message in ([1, 2, 3], [4, 5, 10 + number]))
    drafter = Drafter(lm, max_tokens=1)
    assert drafter([1, 2, 9, 1, 2]).tolist() == [3]
    assert drafter([4, 5, 9, 4, 5]).tolist() == [9]


def test_an_end_token_that_the_llm_lacks_is_refused():
    with pytest.raises(ValueError, match="eos_token_id"):
        Interpolation(InfiniteMarkovModel(10), eos_token_id=10)(torch.tensor([[1]]), torch.zeros(1, 10))


def test_several_end_tokens():
    (lm := InfiniteMarkovModel(10)).learn_many([[1, 2]] * 20)
    rows = Interpolation(lm, 1, eos_token_id=[8, 9])(torch.tensor([[5, 9, 1, 2]]), torch.zeros(1, 10))
    assert rows.argmax() == 8


def test_a_streamer_gets_each_token_and_is_ended_after_a_refusal_too(tokenizer, llm):
    prompt, drafter = torch.tensor([[5, 6, 7, 5, 6]]), Drafter(InfiniteMarkovModel(608))
    streamers = [transformers.TextIteratorStreamer(tokenizer, timeout=1) for _ in range(3)]
    llm.generate(prompt, max_new_tokens=9, streamer=streamers[0])
    llm.generate(prompt, max_new_tokens=9, streamer=streamers[1], custom_generate=drafter.decode)
    with pytest.raises(ValueError, match="do_sample"):
        llm.generate(prompt, do_sample=True, streamer=streamers[2], custom_generate=drafter.decode)
    plain, drafted, refused = map("".join, streamers)
    assert (drafted, refused) == (plain, tokenizer.decode(prompt[0]))


def tiny(kind, **more):
    sizes = {"vocab_size": 20, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "eos_token_id": None, "pad_token_id": 0}
    transformers.set_seed(0)
    config = transformers.AutoConfig.for_model(kind, **sizes, **heads, **more)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize(
    ("kind", "more"), [("rwkv", {}), ("mamba", {}), ("lfm2", {"layer_types": ["conv", "full_attention"]})]
)
def test_a_model_with_a_recurrent_state_is_refused(kind, more):
    with pytest.raises(ValueError, match="recurrent state"):
        tiny(kind, **more).generate(
            torch.tensor([[1]]), max_new_tokens=2, custom_generate=Drafter(InfiniteMarkovModel(20)).decode
        )


def test_sliding_attention_gives_the_same_output():
    llm = tiny("gemma2", head_dim=8, sliding_window=4, initializer_range=0.5).double()
    prompt, drafter = torch.tensor([[5, 6, 7, 8, 9, 5, 6]]), Drafter(InfiniteMarkovModel(20))
    drafted = llm.generate(prompt, max_new_tokens=20, custom_generate=drafter.decode)
    assert torch.equal(drafted, llm.generate(prompt, max_new_tokens=20))
