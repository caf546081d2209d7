// tools/drill/engine/variables.h: replaces each $(drill.NAME) in a drill's strings.
#pragma once
#include "tools/drill/engine/script.h"

namespace keelson::drill {

// Gives a name's value, or null to leave it as it is.
using Lookup = absl::FunctionRef<Result<Json>(const std::string& name)>;

// A string that is one name and no more takes its value's own type, but a port is a number only in
// a member named `port` or `...Port`, since commands and variables want text.
[[nodiscard]] Result<> substitute(Json& value, Lookup lookup, std::string_view member = {});

// For checking a drill before it runs: a value of the right form, or why there is no such name.
[[nodiscard]] Result<Json> stand_in(const Script& script, const std::string& name);

}  // namespace keelson::drill
