// What the packs' rules for torch.onnx.ops share.
#pragma once

#include "layers.hpp"

namespace opweave::common {

/// The arguments of onnx::Attention.opset23.
struct AttentionCall {
  Value query, key, value;
  std::optional<Value> mask, past_key, past_value;
  bool causal;
  std::int64_t key_heads, query_heads;
  std::int64_t scores_stage;  ///< which of the steps to the softmax the last result shows
  std::optional<double> scale;
  double softcap;
  std::optional<DType> softmax_dtype;

  explicit AttentionCall(const Args& args)
      : query(args[0].as<Value>()),
        key(args[1].as<Value>()),
        value(args[2].as<Value>()),
        mask(args[3].as<std::optional<Value>>()),
        past_key(args[4].as<std::optional<Value>>()),
        past_value(args[5].as<std::optional<Value>>()),
        causal(args[6].as<bool>()),
        key_heads(args[7].as<std::int64_t>()),
        query_heads(args[8].as<std::int64_t>()),
        scores_stage(args[9].as<std::int64_t>()),
        scale(args[10].as<std::optional<double>>()),
        softcap(args[11].as<double>()),
        softmax_dtype(args[12].as<std::optional<DType>>()) {}
};

}  // namespace opweave::common
