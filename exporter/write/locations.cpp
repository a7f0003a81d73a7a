#include "exporter/write/locations.hpp"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>

#include "support/os/descriptor.hpp"

namespace opweave::impl {
namespace {

namespace pb = google::protobuf;
using Wire = pb::internal::WireFormatLite;

enum class Part : std::uint8_t { model, function, graph, node, attribute, sparse, tensor, entry };

struct Member {
  Part of;
  int field;
  Part is;
};

/// Every way from a model to a tensor's external data.
constexpr auto members = std::to_array<Member>({
    {Part::model, onnx::ModelProto::kGraphFieldNumber, Part::graph},
    {Part::model, onnx::ModelProto::kFunctionsFieldNumber, Part::function},
    {Part::function, onnx::FunctionProto::kNodeFieldNumber, Part::node},
    {Part::graph, onnx::GraphProto::kNodeFieldNumber, Part::node},
    {Part::graph, onnx::GraphProto::kInitializerFieldNumber, Part::tensor},
    {Part::graph, onnx::GraphProto::kSparseInitializerFieldNumber, Part::sparse},
    {Part::node, onnx::NodeProto::kAttributeFieldNumber, Part::attribute},
    {Part::attribute, onnx::AttributeProto::kTFieldNumber, Part::tensor},
    {Part::attribute, onnx::AttributeProto::kTensorsFieldNumber, Part::tensor},
    {Part::attribute, onnx::AttributeProto::kGFieldNumber, Part::graph},
    {Part::attribute, onnx::AttributeProto::kGraphsFieldNumber, Part::graph},
    {Part::attribute, onnx::AttributeProto::kSparseTensorFieldNumber, Part::sparse},
    {Part::sparse, onnx::SparseTensorProto::kValuesFieldNumber, Part::tensor},
    {Part::sparse, onnx::SparseTensorProto::kIndicesFieldNumber, Part::tensor},
    {Part::tensor, onnx::TensorProto::kExternalDataFieldNumber, Part::entry},
});

/// Reads up to the stream's limit, and seeks past all other fields. False if the bytes are no such message.
bool collect(pb::io::CodedInputStream& in, Part part, std::set<std::string>& locations) {
  if (part == Part::entry) {
    onnx::StringStringEntryProto entry;
    if (!entry.ParseFromCodedStream(&in)) return false;
    if (entry.key() == "location") locations.insert(entry.value());
    return true;
  }
  while (const std::uint32_t tag = in.ReadTag()) {
    const auto* member = std::ranges::find_if(members, [&](const Member& candidate) {
      return candidate.of == part && Wire::MakeTag(candidate.field, Wire::WIRETYPE_LENGTH_DELIMITED) == tag;
    });
    if (member == members.end()) {
      if (!Wire::SkipField(&in, tag)) return false;
      continue;
    }
    int length = 0;
    if (!in.ReadVarintSizeAsInt(&length)) return false;
    const auto [limit, depth_left] = in.IncrementRecursionDepthAndPushLimit(length);
    if (depth_left < 0 || !collect(in, member->is, locations) || !in.DecrementRecursionDepthAndPopLimit(limit)) {
      return false;
    }
  }
  return in.ConsumedEntireMessage();
}

}  // namespace

std::optional<std::set<std::string>> data_locations(const std::filesystem::path& file) {
  if (std::error_code error; !std::filesystem::is_regular_file(file, error)) return std::nullopt;
  const Descriptor open = Descriptor::open_for_reading(file);
  if (!open) return std::nullopt;
  pb::io::FileInputStream stream(open.get());
  pb::io::CodedInputStream in(&stream);
  // Protobuf writes fields in the order of their numbers, so a model starts with its IR version.
  std::uint64_t version = 0;
  std::set<std::string> locations;
  if (in.ReadTag() != Wire::MakeTag(onnx::ModelProto::kIrVersionFieldNumber, Wire::WIRETYPE_VARINT) ||
      !in.ReadVarint64(&version) || !collect(in, Part::model, locations)) {
    return std::nullopt;
  }
  return locations;
}

}  // namespace opweave::impl
