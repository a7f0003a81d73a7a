#include "archive.hpp"

#include <ATen/core/dispatch/Dispatcher.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/csrc/jit/serialization/import_read.h>

#include <cstring>

#include "screening.hpp"

namespace opweave::torchscript {
namespace {

class Bytes final : public caffe2::serialize::ReadAdapterInterface {
 public:
  explicit Bytes(InputBytes input) : input_(input) {}

  [[nodiscard]] std::size_t size() const override { return input_.size(); }
  std::size_t read(std::uint64_t offset, void* out, std::size_t length, const char* /*what*/) const override {
    if (offset > size() || length > size() - offset) return 0;
    try {
      input_.read(offset, {static_cast<std::byte*>(out), length});
    } catch (const Failed&) {
      return 0;  // the caller is C, and reports a short read
    }
    return length;
  }

 private:
  InputBytes input_;
};

/// libtorch compiles a file's code as it loads it, and must know each operator there. It never runs these.
bool declare_torchvision() {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  const std::string regions =
      "(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt pooled_width";
  const std::string deformation =
      "(Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor bias, SymInt stride_h, SymInt stride_w, SymInt "
      "pad_h, SymInt pad_w, SymInt dilation_h, SymInt dilation_w, SymInt groups, SymInt offset_groups, bool use_mask)";
  for (const std::string& text : {
           std::string("nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"),
           "roi_align" + regions + ", int sampling_ratio, bool aligned) -> Tensor",
           "roi_pool" + regions + ") -> (Tensor, Tensor)",
           "ps_roi_align" + regions + ", int sampling_ratio) -> (Tensor, Tensor)",
           "ps_roi_pool" + regions + ") -> (Tensor, Tensor)",
           "deform_conv2d" + deformation + " -> Tensor",
       }) {
    c10::FunctionSchema schema = torch::jit::parseSchema("torchvision::" + text);
    schema.setAliasAnalysis(c10::AliasAnalysisKind::FROM_SCHEMA);
    if (dispatcher.findSchema(schema.operator_name())) continue;
    static std::vector<c10::RegistrationHandleRAII> declarations;
    declarations.push_back(dispatcher.registerDef(std::move(schema), "opweave"));
  }
  return true;
}

std::vector<c10::IValue> traced_inputs(const std::shared_ptr<Bytes>& bytes) {
  caffe2::serialize::PyTorchStreamReader zip(bytes);
  if (!zip.hasRecord("traced_inputs.pkl")) return {};
  const auto by_method =
      torch::jit::readArchiveAndTensors("traced_inputs", "", "", std::nullopt, std::nullopt, at::Device(at::kCPU), zip)
          .toGenericDict();
  if (!by_method.contains("forward")) return {};
  return by_method.at("forward").toList().vec();
}

/// libtorch warns that quantized tensors are deprecated, about which whoever exports an old file can do nothing.
class Silence final {
  struct Handler final : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  };
  Handler handler_;
  c10::WarningUtils::WarningHandlerGuard guard_{&handler_};
};

torch::jit::Stack call(const std::string& op, const c10::IValue& argument) {
  torch::jit::Stack stack{argument};
  const Silence silence;
  c10::Dispatcher::singleton().findSchemaOrThrow(op.c_str(), "").callBoxed(stack);
  return stack;
}

/// What a hook returns, or null if it leaves things as they are.
torch::jit::Value* run_hook(torch::jit::Graph& graph, torch::jit::Function& hook,
                            const std::vector<torch::jit::Value*>& arguments) {
  torch::jit::Value* result = insertGraph(graph, *toGraphFunction(hook).graph(), arguments).front();
  if (result->type()->kind() == c10::TypeKind::NoneType) return nullptr;
  if (result->type()->isUnionType() || result->type()->kind() == c10::TypeKind::AnyType)
    fail("the hook '" + hook.name() + "' returns a " + result->type()->repr_str() + "; let it return one type");
  return result;
}

/// A module's code calls the hooks of its submodules. Those of the outermost one are left to the caller.
std::shared_ptr<torch::jit::Graph> with_hooks(const c10::ClassType& type, torch::jit::Graph& forward) {
  if (type.getForwardPreHooks().empty() && type.getForwardHooks().empty()) return forward.copy();
  auto graph = std::make_shared<torch::jit::Graph>();
  std::vector<torch::jit::Value*> inputs;
  for (torch::jit::Value* input : forward.inputs()) inputs.push_back(graph->addInput()->copyMetadata(input));
  const auto arguments = [&] { return graph->insertNode(graph->createTuple(at::ArrayRef(inputs).slice(1)))->output(); };
  for (torch::jit::Function* hook : type.getForwardPreHooks()) {
    torch::jit::Value* result = run_hook(*graph, *hook, {inputs.front(), arguments()});
    if (result == nullptr) continue;
    const bool several = result->type()->kind() == c10::TypeKind::TupleType;
    const auto given = several ? graph->insertNode(graph->createTupleUnpack(result))->outputs() : at::ArrayRef(result);
    if (given.size() + 1 != inputs.size()) fail("the hook '" + hook->name() + "' does not return forward's arguments");
    std::ranges::copy(given, inputs.begin() + 1);
  }
  torch::jit::Value* output = insertGraph(*graph, forward, inputs).front();
  for (torch::jit::Function* hook : type.getForwardHooks()) {
    if (torch::jit::Value* result = run_hook(*graph, *hook, {inputs.front(), arguments(), output})) output = result;
  }
  graph->registerOutput(output);
  return graph;
}

}  // namespace

DType dtype_of(c10::ScalarType type) {
  using enum c10::ScalarType;
  static const std::map<c10::ScalarType, DType> dtypes{{Byte, u8},
                                                       {Char, i8},
                                                       {Short, i16},
                                                       {Int, i32},
                                                       {Long, i64},
                                                       {Half, f16},
                                                       {Float, f32},
                                                       {Double, f64},
                                                       {ComplexFloat, c64},
                                                       {ComplexDouble, c128},
                                                       {Bool, boolean},
                                                       {QInt8, i8},
                                                       {QUInt8, u8},
                                                       {QInt32, i32},
                                                       {BFloat16, bf16},
                                                       {UInt16, u16},
                                                       {UInt32, u32},
                                                       {UInt64, u64},
                                                       {Float8_e5m2, f8e5m2},
                                                       {Float8_e4m3fn, f8e4m3fn},
                                                       {Float8_e5m2fnuz, f8e5m2fnuz},
                                                       {Float8_e4m3fnuz, f8e4m3fnuz}};
  const auto found = dtypes.find(type);
  if (found == dtypes.end())
    fail(std::string("the program uses the dtype ") + c10::toString(type) + ", which is not supported");
  return found->second;
}

Archive::Archive(Reader& reader, bool trusted) : reader_(reader) {
  [[maybe_unused]] static const bool declared = declare_torchvision();
  const auto bytes = std::make_shared<Bytes>(reader.input_bytes());
  const Silence silence;
  screen(bytes, trusted);
  const torch::jit::Module module = torch::jit::load(bytes, at::Device(at::kCPU));
  const auto forward = module.find_method("forward");
  if (!forward) fail("the module has no method 'forward'");
  module_ = module._ivalue();
  parameters_ = forward->function().getSchema().arguments();
  examples_ = traced_inputs(bytes);
  // The graph is not frozen: that would compute with the weights, and lose their names.
  graph_ = with_hooks(*module.type(), *forward->graph());
  torch::jit::Inline(*graph_);
}

Arg Archive::weight(const at::Tensor& tensor, const std::string& name) {
  if (!tensor.defined()) return {};
  if (const auto found = weights_.find(tensor.unsafeGetTensorImpl()); found != weights_.end())
    return found->second.second;
  Arg added = new_weight(tensor, name);
  weights_.emplace(tensor.unsafeGetTensorImpl(), std::pair(tensor, added));
  return added;
}

Arg Archive::new_weight(const at::Tensor& tensor, const std::string& name) {
  if (tensor.layout() != at::kStrided || tensor.is_quantized() || tensor.is_conj() || tensor.is_neg()) {
    fail("the weight '" + name + "' is not a plain dense tensor; convert it to one");
  }
  const c10::Storage& storage = tensor.storage();
  if (!storages_.contains(storage.unsafeGetStorageImpl())) {
    const auto read = [storage](std::uint64_t offset, std::span<std::byte> out) {
      std::memcpy(out.data(), static_cast<const std::byte*>(storage.data()) + offset, out.size());
    };
    storages_.emplace(storage.unsafeGetStorageImpl(),
                      std::pair(storage, reader_.storage(name, read, storage.nbytes())));
  }
  const WeightLayout layout{dtype_of(tensor.scalar_type()), tensor.sizes().vec(), tensor.strides().vec(),
                            tensor.storage_offset()};
  return reader_.weight(name, storages_.at(storage.unsafeGetStorageImpl()).second, layout);
}

Arg Archive::imply(const std::string& op, const Args& arguments) {
  Operation operation{op, "implied_" + std::to_string(implied_++)};
  for (const Arg& argument : arguments) operation.arguments.push_back({{}, argument});
  operation.results = {reader_.value(operation.name, {.kind = OPW_NONE})};
  reader_.node(operation);
  return operation.results.front();
}

/// [integers, scales, zero points, bias], and for a convolution [stride, padding, dilation, groups] after them.
/// With several scales, each belongs to one output channel. With none, the weight is float16.
/// Scales and zero points are copied: they may point into the object, which is gone by the time that weights are read.
Arg Archive::packed(const c10::IValue& object, const std::string& name) {
  const std::string type = object.type()->annotation_str();
  if (type.ends_with("quantized.EmbeddingPackedParamsBase")) return packed_table(object, name);
  if (type.ends_with("rnn.CellParamsBase")) return packed_cell(object, name);
  const bool linear = type.ends_with("quantized.LinearPackedParamsBase");
  if (!linear && !type.ends_with("quantized.Conv2dPackedParamsBase") &&
      !type.ends_with("quantized.Conv3dPackedParamsBase")) {
    return type;  // no rule takes it, and the refusal shows what it is
  }
  const std::string convolution =
      type.find("Conv2d") != std::string::npos ? "quantized::conv2d_" : "quantized::conv3d_";
  const torch::jit::Stack unpacked = call(linear ? "quantized::linear_unpack" : convolution + "unpack", object);
  const at::Tensor& levels = unpacked[0].toTensor();
  if (!levels.is_quantized()) {
    if (!linear) return type;
    return Args{weight(levels.to(at::kHalf), name + ".weight"), Arg(), Arg(), constant(unpacked[1], name + ".bias")};
  }
  const bool uniform = levels.qscheme() == at::kPerTensorAffine;
  if (!uniform && levels.q_per_channel_axis() != 0) return type;
  Args parts{
      weight(levels.int_repr(), name + ".weight"),
      uniform ? Arg(levels.q_scale()) : weight(levels.q_per_channel_scales().clone(), name + ".scale"),
      uniform ? Arg(levels.q_zero_point()) : weight(levels.q_per_channel_zero_points().clone(), name + ".zero_point"),
      constant(unpacked[1], name + ".bias")};
  if (linear) return parts;
  for (const char* setting : {"stride", "padding", "dilation", "groups", "output_padding"}) {
    parts.push_back(constant(call(convolution + setting, object).front(), name));
  }
  return parts;
}

/// [integers, scales, zero points]. Each row has a scale, and a zero point with a fraction.
Arg Archive::packed_table(const c10::IValue& object, const std::string& name) {
  const at::Tensor table = call("quantized::embedding_bag_unpack", object).front().toTensor();
  if (table.scalar_type() != at::kQUInt8) return object.type()->annotation_str();
  return Args{weight(table.int_repr(), name + ".weight"), weight(table.q_per_channel_scales().clone(), name + ".scale"),
              weight(table.q_per_channel_zero_points().clone(), name + ".zero_point")};
}

/// [the linear layer for the input, that for the state, whether their inputs get 7 bits]
Arg Archive::packed_cell(const c10::IValue& object, const std::string& name) {
  // (kind, tensors, floats, integers, linear layers)
  const Silence silence;
  const c10::IValue state = object.toObjectRef().type()->getMethod("__getstate__")({object});
  const auto& parts = state.toTupleRef().elements();
  const std::string& kind = parts.at(0).toStringRef();
  const auto layers = parts.at(4).toListRef();
  if ((kind != "quantized_dynamic" && kind != "quantized_fp16") || layers.size() != 2) return kind;
  const auto integers = parts.at(3).toListRef();
  return Args{packed(layers[0], name + ".ih"), packed(layers[1], name + ".hh"),
              !integers.empty() && integers[0].toInt() != 0};
}

Arg Archive::constant(const c10::IValue& value, const std::string& name) {
  if (value.isNone()) return {};
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt();
  if (value.isDouble()) return value.toDouble();
  if (value.isString()) return value.toStringRef();
  if (value.isDevice()) return value.toDevice().str();
  if (value.isTensor()) return weight(value.toTensor(), name);
  if (value.isComplexDouble()) {
    return Arg::container(OPW_COMPLEX, {value.toComplexDouble().real(), value.toComplexDouble().imag()});
  }
  Args items;
  const auto add = [&](const c10::IValue& item) {
    items.push_back(constant(item, name + "." + std::to_string(items.size())));
  };
  if (value.isList()) {
    std::ranges::for_each(value.toListRef(), add);
  } else if (value.isTuple()) {
    std::ranges::for_each(value.toTupleRef().elements().asArrayRef(), add);
  } else if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) {
      add(entry.key());
      add(entry.value());
    }
  } else {
    if (!value.isObject()) return value.tagKind();
    // A layer that is called several times is unpacked once.
    const auto [entry, is_new] = objects_.try_emplace(value.internalToPointer(), value, Arg());
    if (is_new) entry->second.second = packed(value, name);
    return entry->second.second;
  }
  return Arg::container(value.isGenericDict() ? OPW_DICT : OPW_LIST, std::move(items));
}

}  // namespace opweave::torchscript
