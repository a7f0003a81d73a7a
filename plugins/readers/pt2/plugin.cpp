// Reads what torch.export.save writes, from PyTorch 2.6 on.
#include "program.hpp"

OPWEAVE_PACK(pack, "pt2") {
  opweave::add_reader(pack, "pt2", [](opweave::Reader& reader, const opweave::ReadRequest& request) {
    opweave::pt2::Archive archive(opweave::pt2::Region(reader.input_bytes()), request.program);
    opweave::pt2::read_program(reader, archive);
  });
}
