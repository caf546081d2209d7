#include "tools/drill/engine/variables.h"

#include <absl/strings/str_split.h>

namespace keelson::drill {
namespace {

constexpr std::string_view variable_opening = "$(drill.";

Result<> substitute_text(Json& value, Lookup lookup, std::string_view member) {
  const std::string text = value.get<std::string>();
  std::string result;
  size_t done = 0;
  for (size_t start = 0; (start = text.find(variable_opening, done)) != std::string::npos;) {
    const size_t name_start = start + variable_opening.size();
    const size_t end = text.find(')', name_start);
    if (end == std::string::npos) return fail(Code::invalid_argument, "$(drill. lacks its )");
    const std::string name = text.substr(name_start, end - name_start);
    KEELSON_LET(found, lookup(name));
    const bool keeps_type =
        !name.starts_with("port.") || member == "port" || member.ends_with("Port");
    if (start == 0 && end + 1 == text.size() && keeps_type && !found.is_null()) {
      value = std::move(found);
      return {};
    }
    result.append(text, done, (found.is_null() ? end + 1 : start) - done);
    if (!found.is_null()) result += found.is_string() ? found.get<std::string>() : found.dump();
    done = end + 1;
  }
  value = result.append(text, done);
  return {};
}

}  // namespace

Result<> substitute(Json& value, Lookup lookup, std::string_view member) {
  if (value.is_string()) return substitute_text(value, lookup, member);
  if (!value.is_structured()) return {};
  for (auto each = value.begin(); each != value.end(); ++each) {
    KEELSON_TRY(substitute(*each, lookup, value.is_object() ? std::string_view(each.key()) : ""));
  }
  return {};
}

Result<Json> stand_in(const Script& script, const std::string& name) {
  constexpr int some_port = 20000;
  if (script.parameters.contains(name)) return script.parameters[name];
  if (name == "program" || name == "shared") return Json("/" + name);
  if (name == "seed") return Json("1");
  const std::pair<std::string, std::string> parts = absl::StrSplit(name, absl::MaxSplits('.', 1));
  const auto& [family, which] = parts;
  if (family == "port" && !which.empty()) return Json(some_port);
  if (family != "data" && family != "link") {
    return fail(Code::invalid_argument,
                "$(drill.{}) is neither one of the parameters {} nor program, shared, seed, "
                "port.NAME, data.ACTOR or link.ACTOR",
                name, script.parameters.dump());
  }
  if (script.role(which) == nullptr) {
    return fail(Code::invalid_argument, "$(drill.{}): there is no actor \"{}\"", name, which);
  }
  return Json(family == "data" ? "/data" : fmt::format("127.0.0.1:{}", some_port));
}

}  // namespace keelson::drill
