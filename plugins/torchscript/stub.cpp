// Recognises what torch.jit.save writes, and only then loads libtorch.
#include <dlfcn.h>

#include <filesystem>
#include <opweave/reader.hpp>

#include "entry.hpp"

using namespace opweave;

namespace {

/// A zip archive lists its members at its end, and only TorchScript has code and constants among them.
bool is_torchscript(const InputBytes& input) {
  const auto excerpt = [&](std::uint64_t offset, std::uint64_t length) {
    std::string text(length, '\0');
    input.read(offset, std::as_writable_bytes(std::span(text)));
    return text;
  };
  if (input.size() < 2 || excerpt(0, 2) != "PK") return false;
  const std::uint64_t length = std::min<std::uint64_t>(input.size(), 1 << 20);
  const std::string tail = excerpt(input.size() - length, length);
  const auto has = [&](std::string_view part) { return tail.find(part) != std::string::npos; };
  return has("PK\5\6") && has("/constants.pkl") && has("/code/") && !has("/archive_format");
}

auto* load_reader() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&is_torchscript), &self) == 0) fail("the torchscript plugin cannot find itself");
  const auto path = std::filesystem::path(self.dli_fname).parent_path() / "torchscript" / "reader.so";
  const std::string remedy =
      "; export it with scripts/run, which fetches libtorch, or with opweave's Python package, which holds it";
  if (!std::filesystem::exists(path)) fail("this is a TorchScript archive, and this opweave lacks libtorch" + remedy);
  // The library stays loaded: the weights are read through it, and libtorch leaves exit handlers behind.
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  void* entry = library != nullptr ? dlsym(library, "opweave_read_torchscript") : nullptr;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread
  if (entry == nullptr) fail(std::string("the TorchScript reader cannot be loaded: ") + dlerror() + remedy);
  return reinterpret_cast<decltype(&opweave_read_torchscript)>(entry);
}

}  // namespace

OPWEAVE_PACK(pack, "torchscript") {
  add_reader(pack, "torchscript", [](Reader& reader, const ReadRequest& request) {
    if (!is_torchscript(reader.input_bytes())) decline("it is not a TorchScript archive");
    if (!request.program.empty() && request.program != "forward") {
      fail("only the method 'forward' of a TorchScript module can be exported; leave out --program");
    }
    Context& cx = reader.context();
    cx.check(load_reader()(&cx.api(), cx.handle()));
  });
}
