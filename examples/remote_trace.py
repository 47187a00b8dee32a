"""Steer inside your own trace on NDIF: python examples/remote_trace.py [MODEL]

Set NDIF_API_KEY first, and NDIF_HOST for a server of your own.
"""

import sys

import nnsight

from steering import Model, Steer, extract

model = Model(sys.argv[1] if sys.argv[1:] else "meta-llama/Llama-3.1-8B", remote=True)
pairs = [
    ("The canoe drifted towards the bank", "The cheque was returned by the bank"),
    ("Reeds and willows lined the bank", "Clerks and cashiers filled the bank"),
    ("After the flood, mud covered the bank", "After the audit, fines ruined the bank"),
]
steer = Steer(extract(model, pairs, concept="river"), layer=model.n_layers * 2 // 3, strength=1.0)

lm, edit = model.nnsight, steer.for_trace(model)
# The block runs on the server, which has neither `model` nor `steer`: use only `lm` and `edit` in it.
with lm.trace("She sat near the bank and watched the", remote=model.remote):
    edit(lm)
    top = nnsight.save(lm.lm_head.output[0, -1].topk(5).indices)

print([model.tokenizer.decode(token) for token in top.tolist()])
