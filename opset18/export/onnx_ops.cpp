// torch.onnx.ops: ONNX nodes that a program asks for by name.
#include "plugins/common/onnx_ops.hpp"

#include "plugins/common/attention.hpp"

namespace opweave::opset18::onnx_ops_rules {
namespace {

using namespace common;

// What this declines still becomes an Attention node if it can, with the steps around it that PyTorch's result needs.
Arg attention(Context& cx, const AllArguments& arguments) {
  const AttentionCall call(arguments.items);
  const bool cached = call.past_key && call.past_value;
  if (call.mask) decline("the mask may hide every key from a query, for which Attention differs from PyTorch");
  if (call.causal && (call.past_key || call.softcap != 0)) decline("PyTorch applies the causal mask in its own way");
  if (call.causal && may_be_single_query(call.query.size(-2), call.key.size(-2))) decline("needs an explicit mask");
  if (cx.uses_result(3) || (!cached && (call.past_key || call.past_value || cx.uses_result(1) || cx.uses_result(2)))) {
    decline("Attention gives its keys and values only with a past, and its scores in its own way");
  }
  if (call.softcap < 0 || (call.scale && *call.scale <= 0)) decline("needs a positive scale and cap");
  const bool packed = call.query.rank() == 3;
  const Args outputs =
      cx.ops("Attention", cached ? 3 : 1, {call.query, call.key, call.value, Arg(), call.past_key, call.past_value},
             {{"is_causal", call.causal ? 1 : 0},
              {"kv_num_heads", packed ? Arg(call.key_heads) : Arg()},
              {"q_num_heads", packed ? Arg(call.query_heads) : Arg()},
              {"scale", call.scale},
              {"softcap", call.softcap},
              {"softmax_precision", call.softmax_dtype}});
  return padded_results(outputs, 4);
}

Value rotary_embedding(Context& cx, Value x, Value cos, Value sin, std::optional<Value> positions, bool interleaved,
                       std::int64_t heads, std::int64_t width) {
  if (cos.dtype() != x.dtype() || sin.dtype() != x.dtype()) decline("RotaryEmbedding takes one dtype");
  const Value y = cx.op("RotaryEmbedding", {x, cos, sin, positions ? cx.cast(*positions, i64) : Value()},
                        {{"interleaved", interleaved ? 1 : 0},
                         {"num_heads", x.rank() == 4 ? *x.size(1) : heads},
                         {"rotary_embedding_dim", width}});
  return cx.assume_shape(y, x.shape());
}

}  // namespace

void add_to(Pack& pack) {
  pack.rule("onnx::Attention.opset23", since(23), attention);
  pack.rule("onnx::RotaryEmbedding.opset23", since(23), rotary_embedding);
}

}  // namespace opweave::opset18::onnx_ops_rules
