// bench/resource/widgets.h: loads on a custom kind, over HTTP/2 and TLS. A Widget has labels, a
// dozen fields, defaults, patterns, a keyed list, a CEL rule and a status subresource.
#pragma once

#include <cstdint>
#include <string>

#include "bench/resource/contenders.h"
#include "bench/support/load.h"

namespace keelson::bench {

// The plane must outlive it.
class Widgets {
 public:
  // Defines the kind, and creates `stored` objects to get, list and apply to.
  Widgets(const ControlPlane& plane, std::int64_t stored);

  // Each takes the pace of its load: `in_flight`, and `duration` or `requests`.
  Measured create(Load pace);
  Measured apply(Load pace);
  [[nodiscard]] Measured get(Load pace) const;
  [[nodiscard]] Measured list(Load pace) const;
  // A label selector that picks one object in a hundred.
  [[nodiscard]] Measured select(Load pace) const;
  // Creates that only the CEL rule refuses.
  [[nodiscard]] Measured refuse(Load pace) const;

  // These two are in milliseconds, through the plane's own command line.
  [[nodiscard]] Measured print_table() const;
  Measured apply_file(int objects);

 private:
  Measured post(Load pace, const std::string& collection);
  [[nodiscard]] Measured list_some(Load pace, const std::string& query, std::int64_t count) const;
  [[nodiscard]] Measured run(Load load, std::string_view content_type) const;

  const ControlPlane& plane_;
  std::int64_t stored_;
  std::int64_t created_ = 0;
  std::int64_t applied_ = 0;
};

}  // namespace keelson::bench
