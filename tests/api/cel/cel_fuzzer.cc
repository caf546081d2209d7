// Each line of the input is an expression. None may crash, hang or overrun its budget.
#include <cstdint>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "api/cel/program.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace keelson::cel;
  static const Json self = Json::parse(
      R"({"s":"héllo","n":-3,"x":1.5,"list":[3,"a",[null],{"k":true}],"t":"2024-01-01T00:00:00Z"})");
  // The same data under a type that it fits only in part.
  static const TypePtr type = [] {
    Type object{.kind = Kind::object};
    add_field(object, "s", plain(Kind::bytes));
    add_field(object, "n", plain(Kind::string));
    add_field(object, "t", plain(Kind::timestamp));
    add_field(object, "list",
              std::make_shared<Type>(Type{.kind = Kind::list,
                                          .element = plain(Kind::int64),
                                          .unordered = true,
                                          .item_keys = {"k"}}));
    return std::make_shared<Type>(object);
  }();
  const std::array arguments{&self, &self};

  std::string_view input(reinterpret_cast<const char*>(data), size);
  while (!input.empty()) {
    const std::string_view line = input.substr(0, input.find('\n'));
    input.remove_prefix(std::min(line.size() + 1, input.size()));
    const auto program = Program::compile(line, {{"self"}, {"typed", type}});
    if (!program) continue;
    Budget budget{5000};
    (void)program->evaluate(arguments, budget);
    if (budget.left < 0) std::abort();
  }
  return 0;
}
