// api/resource/columns.h: the columns of `kubectl get`.
#pragma once

#include <chrono>
#include <string>

#include "api/resource/kind.h"

namespace keelson::resource {

[[nodiscard]] Column name_column();
[[nodiscard]] Column age_column();
[[nodiscard]] std::vector<Column> config_map_columns();
[[nodiscard]] std::vector<Column> secret_columns();
[[nodiscard]] std::vector<Column> event_columns();
// From an entry of `additionalPrinterColumns`.
[[nodiscard]] Column declared_column(const Json& declaration, schema::JsonPath path);

// The time since an RFC 3339 timestamp, as kubectl prints it: "45s", "3m10s", "5d".
[[nodiscard]] std::string age_of(const Json& timestamp, WallTime now);

}  // namespace keelson::resource
