// Opset 9 is the base: there is no older rule that a change could break.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

void add_changes(Pack& pack) { pack.covers(9, 9); }

}  // namespace opweave::opset9
