// A pack with one of each mistake that `opweave packs --check` looks for.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "careless") {
  const auto same = [](Context&, Value x) { return x; };
  pack.op("careless::unclosed(Tensor x -> Tensor");
  pack.op("careless::late(Tensor x) -> Tensor").rule(since(99), same);
  pack.op("careless::short(Tensor x, int needed) -> Tensor").rule(since(9), same);
  pack.op("careless::mixed(Tensor x) -> Tensor").promotes("y");
  pack.rule("aten::rellu", since(9), same);
  pack.blacklist(source_op("aten::relu"), since(13), "has no successor");
  pack.domain("careless", 1).op("Op(T x) -> T", shaped_like(0));
}
