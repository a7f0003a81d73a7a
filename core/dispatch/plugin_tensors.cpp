#include "core/dispatch/plugin_tensors.hpp"

#include <exception>
#include <utility>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// While the host waits for a plugin's bytes: where to keep what its own reads throw, which the plugin cannot pass on.
thread_local std::exception_ptr* thrown_inside = nullptr;

const char* read_tensor(void* data, std::uint64_t offset, void* out, std::uint64_t length) {
  const Tensor& tensor = **static_cast<TensorPtr*>(data);
  const auto width = static_cast<std::uint64_t>(bytes_of(tensor.dtype()));
  const auto total = static_cast<std::uint64_t>(tensor.byte_count());
  if (offset % width != 0 || length % width != 0 || offset > total || length > total - offset)
    return "the range is not one of the constant's elements";
  try {
    if (length > 0) {
      tensor.read(static_cast<std::int64_t>(offset / width), static_cast<std::int64_t>(length / width),
                  static_cast<std::byte*>(out));
    }
    return nullptr;
  } catch (...) {
    if (thrown_inside != nullptr) *thrown_inside = std::current_exception();
    return "it cannot be read";
  }
}

struct Computed {
  std::unique_ptr<void, void (*)(void*)> data;
  decltype(opw_storage::read) compute;
  std::string name;

  static const char* read(void* self, std::uint64_t offset, void* out, std::uint64_t length) {
    const Computed& computed = *static_cast<Computed*>(self);
    const char* problem = nullptr;
    with_plugin_reads([&] { problem = computed.compute(computed.data.get(), offset, out, length); });
    if (problem == nullptr) return nullptr;
    throw ExportError(Diagnostic::rewrite_failed, cat("the weight '", computed.name, "' ", problem));
  }
};

}  // namespace

void with_plugin_reads(const std::function<void()>& call) {
  std::exception_ptr from_read;
  std::exception_ptr from_call;
  std::exception_ptr* const outer = std::exchange(thrown_inside, &from_read);
  try {
    call();
  } catch (...) {
    from_call = std::current_exception();
  }
  thrown_inside = outer;
  if (from_read || from_call) std::rethrow_exception(from_read ? from_read : from_call);
}

opw_storage storage_reading(TensorPtr tensor) {
  return {.size = sizeof(opw_storage),
          .length = static_cast<std::uint64_t>(tensor->byte_count()),
          .read = read_tensor,
          .data = new TensorPtr(std::move(tensor)),
          .release = [](void* data) { delete static_cast<TensorPtr*>(data); }};
}

StoragePtr computed_storage(const opw_storage& description) {
  auto computed = std::make_unique<Computed>(
      Computed{{description.data, description.release != nullptr ? description.release : +[](void*) {}},
               description.read,
               description.name != nullptr ? description.name : ""});
  if (description.read == nullptr) throw PluginError("a lazy constant has no callback");
  return make_storage(nullptr, {.size = sizeof(opw_storage),
                                .name = description.name,
                                .length = description.length,
                                .read = Computed::read,
                                .data = computed.release(),
                                .release = [](void* data) { delete static_cast<Computed*>(data); }});
}

}  // namespace opweave::impl
