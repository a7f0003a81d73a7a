// Weights from a safetensors file, or from the shards that an index names.
#include <fcntl.h>
#include <unistd.h>

#include <boost/json/parse.hpp>
#include <boost/json/value_to.hpp>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <memory>
#include <system_error>

#include "header.hpp"
#include "plugins/common/zip/limits.hpp"

namespace opweave::safetensors {
namespace {

using namespace common;
namespace fs = std::filesystem;

/// Several threads may read at once.
class File {
 public:
  explicit File(const fs::path& path) : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) fail("it cannot be opened: " + std::generic_category().message(errno));
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { ::close(descriptor_); }

  void read(std::uint64_t offset, std::span<std::byte> out) const {
    while (!out.empty()) {
      const ssize_t count = ::pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail("it cannot be read: " + std::generic_category().message(errno));
      if (count == 0) damaged("the file ends too early");
      offset += static_cast<std::uint64_t>(count);
      out = out.subspan(static_cast<std::size_t>(count));
    }
  }

 private:
  int descriptor_;
};

void add_weights(Reader& reader, const fs::path& path, const std::vector<std::string_view>& names,
                 Attributes& weights) {
  if (!fs::is_regular_file(path)) fail("there is no such file");
  const auto file = std::make_shared<const File>(path);
  const auto reading_from = [&](std::uint64_t base) {
    return [file, base](std::uint64_t offset, std::span<std::byte> out) { file->read(base + offset, out); };
  };
  const Header header = read_header(reading_from(0), fs::file_size(path));
  for (const std::string_view wanted : names) {
    const auto found = header.find(wanted);
    if (found == header.end()) continue;
    const auto& [name, tensor] = *found;
    if (tensor.layout.dtype == undefined) {
      fail("the weight " + in_quotes(name) + " has the dtype " + in_quotes(tensor.dtype) +
           ", which opweave does not read");
    }
    const StorageId storage = reader.storage(name, reading_from(tensor.offset), tensor.length);
    weights.push_back({wanted, reader.weight(name, storage, tensor.layout)});
  }
}

/// The file of each weight, by its name.
std::map<std::string, std::string> read_index(const fs::path& path) {
  std::ifstream file(path);
  if (!file) fail("it cannot be opened");
  try {
    return boost::json::value_to<std::map<std::string, std::string>>(boost::json::parse(file).at("weight_map"));
  } catch (const boost::system::system_error& error) {
    damaged("it has no weight_map: " + error.code().message());
  }
}

Attributes find_weights(Reader& reader, std::string_view source, const std::vector<std::string>& names) {
  Attributes weights;
  if (source.ends_with(".safetensors")) {
    add_weights(reader, source, {names.begin(), names.end()}, weights);
    return weights;
  }
  if (!source.ends_with(".safetensors.index.json")) decline("it is no safetensors file");
  const std::map<std::string, std::string> index = read_index(source);
  std::map<std::string, std::vector<std::string_view>> by_shard;
  for (const std::string& name : names) {
    if (const auto found = index.find(name); found != index.end()) by_shard[found->second].emplace_back(name);
  }
  for (const auto& [shard, wanted] : by_shard) {
    if (shard != fs::path(shard).filename()) fail("the shard " + in_quotes(shard) + " does not lie beside it");
    try {
      add_weights(reader, fs::path(source).replace_filename(shard), wanted, weights);
    } catch (const Failed& failed) {
      fail("its shard " + in_quotes(shard) + ": " + failed.reason);
    }
  }
  return weights;
}

}  // namespace
}  // namespace opweave::safetensors

OPWEAVE_PACK(pack, "safetensors") {
  opweave::add_weight_source(pack, "safetensors", opweave::safetensors::find_weights);
}
