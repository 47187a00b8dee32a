"""Steer inside your own nnsight trace, and read the next token: python examples/local_trace.py [MODEL]"""

import sys

import nnsight

from steering import Model, Steer, extract

model = Model(sys.argv[1] if sys.argv[1:] else "HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32")
pairs = [
    ("The canoe drifted towards the bank", "The cheque was returned by the bank"),
    ("Reeds and willows lined the bank", "Clerks and cashiers filled the bank"),
    ("After the flood, mud covered the bank", "After the audit, fines ruined the bank"),
]
steer = Steer(extract(model, pairs, concept="river"), layer=model.n_layers * 2 // 3, strength=1.0)

lm, edit = model.nnsight, steer.for_trace(model)
with lm.trace("She sat near the bank and watched the"):
    edit(lm)
    top = nnsight.save(lm.lm_head.output[0, -1].topk(5).indices)

print([model.tokenizer.decode(token) for token in top.tolist()])
