// An exported program: its graph, and what its signature says of each input and output.
#pragma once

#include "archive.hpp"

namespace opweave::pt2 { void read_program(Reader& reader, Archive& archive); }  // namespace opweave::pt2
