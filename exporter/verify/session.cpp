#include "exporter/verify/session.hpp"

#include "core/plugins/context.hpp"
#include "support/cancellation.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

Datum datum_of(const Tensor& tensor, Arena& arena) {
  if (tensor.byte_count() > std::numeric_limits<std::uint32_t>::max()) throw Decline("an input is larger than 4 GiB");
  std::vector<Datum> sizes;
  for (const std::int64_t size : tensor.shape()) sizes.push_back(int_datum(size));
  const std::vector<std::byte> bytes = tensor.bytes();
  const Datum text = arena.text({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  return arena.container(OPW_TUPLE, std::array{dtype_datum(tensor.dtype()), arena.list(sizes), text});
}

TensorPtr tensor_of(const Datum& array) {
  const Data parts = items_of(array);
  if (parts.size() != 3 || parts[0].kind != OPW_DTYPE) throw PluginError("an array is not (dtype, [sizes], bytes)");
  const auto dtype = static_cast<DType>(parts[0].as.i);
  const auto bytes = std::as_bytes(std::span(text_of(parts[2])));
  Shape shape;
  double length = bytes_of(dtype);
  for (const Datum& size : items_of(parts[1])) {
    if (size.kind != OPW_INT || size.as.i < 0) throw PluginError("an array has a size that is no count");
    length *= static_cast<double>(shape.emplace_back(size.as.i));
  }
  if (bytes_of(dtype) == 0 || length != static_cast<double>(bytes.size()))
    throw PluginError("an array does not fit its type");
  return tensor_of_bytes(dtype, shape, {bytes.begin(), bytes.end()});
}

}  // namespace

Session::~Session() {
  const CancellationScope to_the_end({});
  try {
    if (is_offered_by(verifier_)) static_cast<void>(call({}, {}));
  } catch (...) {  // NOLINT(bugprone-empty-catch): every result is in already
  }
}

Datum Session::call(const Program& scratch, const Datum& feeds) const {
  Arena& arena = *scratch.arena;
  std::vector<Datum> libraries;
  for (const std::filesystem::path& library : config_.verify_libraries)
    libraries.push_back(arena.text(std::filesystem::absolute(library).string()));
  const std::array arguments{arena.text(model_.string()), feeds, bool_datum(optimized_),
                             int_datum(reinterpret_cast<std::intptr_t>(this)),
                             arena.container(OPW_DICT, std::array{arena.text("libraries"), arena.list(libraries)})};
  const std::size_t count = is_offered_by(verifier_) ? arguments.size() : 2;
  if (count < arguments.size() && !libraries.empty())
    throw ExportError(Diagnostic::bad_config,
                      cat("the verifier '", verifier_.plugin->name, "' takes no --verify-library"));
  opw_context cx(scratch);
  return cx.run(verifier_, std::span(arguments).first(count));
}

Session::Results Session::run(const Arrays& inputs) const {
  const Program scratch{.pack_options = config_.pack_options};
  Arena& arena = *scratch.arena;
  try {
    std::vector<Datum> feeds;
    for (const auto& [name, tensor] : inputs) feeds.insert(feeds.end(), {arena.text(name), datum_of(*tensor, arena)});
    const Data items = items_of(call(scratch, arena.container(OPW_DICT, feeds)));
    Results results;
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
      const Data parts = items_of(items[i + 1]);
      const bool sequence = items[i + 1].kind == OPW_LIST && (parts.empty() || parts.front().kind != OPW_DTYPE);
      Tensors& tensors = results[cat(text_of(items[i]))];
      for (const Datum& array : sequence ? parts : items.subspan(i + 1, 1)) tensors.push_back(tensor_of(array));
    }
    return results;
  } catch (const PluginError& fault) {
    throw blame(verifier_, fault.what());
  } catch (const Decline&) {
    check_cancellation();  // that may be why the runtime stopped
    throw;
  }
}

}  // namespace opweave::impl
