// Recognises what torch.jit.save writes, and only then loads libtorch.
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <filesystem>
#include <opweave/reader.hpp>

#include "libtorch/entry.hpp"
#include "plugins/common/zip/limits.hpp"
#include "plugins/common/zip/zip.hpp"

using namespace opweave;

namespace {

/// Only TorchScript has code and constants among its members.
bool is_torchscript(common::Zip& zip) {
  return zip.enter_folder_of("constants.pkl") && !zip.list("code/").empty() && zip.find("archive_format") == nullptr;
}

/// libtorch checks no checksum, and inflates whatever it is given.
void check_members(const common::Zip& zip, std::uint64_t archive_size) {
  const std::uint64_t limit = std::max(common::free_inflated_bytes, archive_size * common::most_inflation);
  std::uint64_t left = limit;
  for (const std::string& name : zip.list("")) {
    const std::uint64_t size = zip.find(name)->size;
    if (size > left) common::over_limit("the archive's inflated size", limit / common::mebibyte, " MiB");
    left -= size;
    std::ignore = zip.read(name, size);
  }
}

auto* load_reader() {
  const auto path = std::filesystem::absolute(boost::dll::this_line_location()).parent_path() / "torchscript/reader.so";
  try {
    // The library stays loaded: the weights are read through it, and libtorch leaves exit handlers behind.
    static const auto* const library =
        new boost::dll::shared_library(path, boost::dll::load_mode::rtld_lazy | boost::dll::load_mode::rtld_local);
    return &library->get<decltype(opweave_read_torchscript)>("opweave_read_torchscript");
  } catch (const std::exception& error) {
    fail(std::string("the TorchScript reader cannot be loaded: ") + error.what() +
         "; install opweave-torchscript again");
  }
}

}  // namespace

OPWEAVE_PACK(pack, "torchscript") {
  add_reader(pack, "torchscript", [](Reader& reader, const ReadRequest& request) {
    std::optional<common::Zip> zip = common::Zip::open(common::Region(reader.input_bytes()));
    if (!zip || !is_torchscript(*zip)) decline("it is not a TorchScript archive");
    if (!request.program.empty() && request.program != "forward") {
      fail("only the method 'forward' of a TorchScript module can be exported; leave out --program");
    }
    check_members(*zip, reader.input_bytes().size());
    Context& cx = reader.context();
    cx.check(load_reader()(&cx.api(), cx.handle(), request.trust_remote_code));
  });
}
