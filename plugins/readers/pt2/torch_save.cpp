#include "torch_save.hpp"

#include "enums.hpp"
#include "plugins/common/zip/limits.hpp"

namespace opweave::pt2 {

using namespace common;
namespace {

using Kind = Pickled::Kind;

std::string pickle_of(Zip& zip) {
  zip.enter_folder_of("data.pkl");
  check_byte_order(zip);
  return zip.read("data.pkl", most_pickle_bytes);
}

Ints integers(const Pickled& tuple) {
  if (tuple.as(Kind::sequence).items.size() > most_rank) over_limit("a tensor's rank", most_rank);
  Ints values;
  for (const Pickled* item : tuple.items) values.push_back(item->as(Kind::integer).integer);
  return values;
}

/// The builder of a plain tensor, and its arguments.
struct Rebuild {
  std::string_view builder;
  const Pickled* arguments;
};

/// Looks through the wrappers that make a parameter, or add attributes to a tensor.
Rebuild unwrap(const Pickled& object, const std::string& what, bool any_class) {
  const auto call = [&](const Pickled& candidate) {
    if (candidate.kind != Kind::call) fail(what + " is not a tensor");
    return Rebuild{candidate[0].as(Kind::global).text, &candidate[1].as(Kind::sequence)};
  };
  Rebuild rebuild = call(object);
  for (int depth = 0; depth < most_nesting; ++depth) {
    const Pickled& arguments = *rebuild.arguments;
    if (rebuild.builder == "torch._utils._rebuild_parameter" ||
        rebuild.builder == "torch._utils._rebuild_parameter_with_state") {
      rebuild = call(arguments[0]);
    } else if (rebuild.builder == "torch._tensor._rebuild_from_type_v2") {
      if (!any_class && arguments[1].text != "torch.Tensor" && arguments[1].text != "torch.nn.parameter.Parameter") {
        refuse_subclass(what + ", a " + in_quotes(arguments[1].text) + ",");
      }
      rebuild = {arguments[0].as(Kind::global).text, &arguments[2].as(Kind::sequence)};
    } else {
      break;
    }
  }
  return rebuild;
}

[[noreturn]] void refuse_builder(std::string_view builder, const std::string& what) {
  if (builder.ends_with("._rebuild_meta_tensor_no_storage") || builder.ends_with("._reconstruct_fake_tensor")) {
    refuse_without_data(what);
  }
  if (builder.ends_with("._rebuild_wrapper_subclass")) refuse_subclass(what);
  if (builder.ends_with("._rebuild_sparse_tensor")) refuse_sparse(what);
  fail(what + " is made by the Python function " + in_quotes(builder) +
       ", and opweave runs no code from a file; save it as a plain tensor");
}

/// An attribute of a tensor subclass that has no data of its own, as its saved state has it.
const Pickled& attribute_of(const Pickled& object, std::string_view name, const std::string& what) {
  if (object.kind != Kind::call || object[0].text != "torch._tensor._rebuild_from_type_v2") refuse_subclass(what);
  // (builder, class, the builder's arguments, state)
  const Pickled& arguments = object[1].as(Kind::sequence);
  const Pickled& state = arguments[3];
  if (arguments[0].text != "torch._utils._rebuild_wrapper_subclass" || state.kind != Kind::dict) refuse_subclass(what);
  for (std::size_t i = state.items.size(); i >= 2; i -= 2) {
    if (state[i - 2].kind == Kind::text && state[i - 2].text == name) return state[i - 1];
  }
  refuse_subclass(what);
}

}  // namespace

TorchSave::TorchSave(Zip zip) : zip_(std::move(zip)), pickle_(pickle_of(zip_)) {}

SavedTensor TorchSave::tensor(const Pickled& object, const std::string& what, bool any_class) const {
  const auto [builder, pointer] = unwrap(object, what, any_class);
  const bool has_dtype = builder == "torch._utils._rebuild_tensor_v3";
  if (!has_dtype && builder != "torch._utils._rebuild_tensor_v2") refuse_builder(builder, what);

  // (storage, offset, sizes, strides, requires_grad, hooks, [dtype], [flags])
  const Pickled& arguments = *pointer;
  const std::size_t flags = has_dtype ? 7 : 6;
  if (arguments.items.size() > flags && !arguments[flags].items.empty()) {
    fail(what + " is a lazy conjugate or negation; call resolve_conj() and resolve_neg() on it before exporting");
  }
  // ("storage", class, key, device, element count)
  const Pickled& storage = arguments[0].as(Kind::persistent)[0];
  const Member* member = zip_.find("data/" + std::string(storage[2].as(Kind::text).text));
  if (member == nullptr) refuse_missing(what);
  const DType dtype = dtype_of_global((has_dtype ? arguments[6] : storage[1]).as(Kind::global).text);
  return {
      &zip_, member, {dtype, integers(arguments[2]), integers(arguments[3]), arguments[1].as(Kind::integer).integer}};
}

SavedTensor TorchSave::inner_tensor(const Pickled& object, AttributePath attributes, const std::string& what) const {
  const Pickled* inner = &object;
  for (const std::string_view name : attributes) inner = &attribute_of(*inner, name, what);
  return tensor(*inner, what);
}

void check_byte_order(const Zip& zip) {
  if (zip.find("byteorder") != nullptr && zip.read("byteorder", mebibyte).starts_with("big")) {
    fail("the weights are big-endian; load and save the model on a little-endian machine");
  }
}

void refuse_without_data(const std::string& what) { throw WithoutData{{what + " has no data"}}; }

void refuse_subclass(const std::string& what) {
  fail(what +
       " is a tensor subclass, whose meaning is Python code; save program.run_decompositions({}), which has plain "
       "tensors in its place, or pass the model to opweave.export");
}

void refuse_sparse(const std::string& what) { fail(what + " is sparse; call to_dense() on it before exporting"); }

void refuse_missing(const std::string& what) { damaged("the data of " + what + " is missing from the archive"); }

}  // namespace opweave::pt2
