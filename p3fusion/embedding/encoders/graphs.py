"""The two ways to a model's fp32 graph. Neither is trusted until it has been checked."""

import onnx_ir as ir
import torch

from p3fusion.embedding.encoders.bert import Bert
from p3fusion.embedding.encoders.family import Family
from p3fusion.embedding.encoders.graph_builder import OPSET
from p3fusion.embedding.encoders.modern_bert import ModernBert
from p3fusion.embedding.encoders.onnx_engine import INPUT
from p3fusion.embedding.encoders.recipe import Window
from p3fusion.embedding.encoders.reference import Reference

_FAMILIES: dict[str, type[Family]] = {"bert": Bert, "roberta": Bert, "modernbert": ModernBert}


class Unusable(Exception):
    """Says why a graph cannot be made or used."""


def written_graph(reference: Reference) -> ir.Model:
    config = reference.model.transformer.config
    family = _FAMILIES.get(config.model_type)
    head = [getattr(step, "pooling_mode", None) for step in reference.model.head]
    if family is None or getattr(config, family.activation_field) != "gelu":
        raise Unusable("its layers are of another kind")
    if head not in (["mean"], ["cls"]):
        raise Unusable("its pooling is of another kind")
    return family(reference, pools_first_token=head == ["cls"]).model()


def exported_graph(reference: Reference, longest: Window) -> ir.Model:
    """A graph traced on a short window can be silently wrong for longer ones."""
    try:
        program = torch.onnx.export(
            reference.model,
            (torch.tensor([longest]),),
            input_names=[INPUT],
            dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
            opset_version=OPSET,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise Unusable(f"torch cannot export it ({type(error).__name__})") from error
    assert program is not None
    return program.model
