// api/metrics/page.h: writes Prometheus's text format.
#pragma once
#include <fmt/format.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace keelson::metrics {

// One label, with its value escaped. `labels` below are such labels, joined by commas.
[[nodiscard]] inline std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char each : value) {
    if (each == '\\' || each == '"' || each == '\n') text += '\\';
    text += each == '\n' ? 'n' : each;
  }
  return text + '"';
}

class Page {
 public:
  void family(std::string_view name, std::string_view type, std::string_view help) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  }

  template <typename Number>
  void sample(std::string_view name, std::string_view labels, Number value) {
    text += labels.empty() ? fmt::format("{} {}\n", name, value)
                           : fmt::format("{}{{{}}} {}\n", name, labels, value);
  }

  template <typename Number>
  void gauge(std::string_view name, std::string_view help, Number value,
             std::string_view labels = {}) {
    family(name, "gauge", help);
    sample(name, labels, value);
  }

  template <typename Number>
  void counter(std::string_view name, std::string_view help, Number value) {
    family(name, "counter", help);
    sample(name, {}, value);
  }

  // `counts` has one more than `bounds`, for whatever is above them all.
  template <typename Counts>
  void histogram(const std::string& name, const std::string& labels, std::span<const double> bounds,
                 const Counts& counts, double sum) {
    uint64_t total = 0;
    for (size_t i = 0; i < counts.size(); ++i) {
      total += counts[i];
      const std::string bound = i < bounds.size() ? fmt::to_string(bounds[i]) : "+Inf";
      sample(name + "_bucket",
             fmt::format(R"({}{}le="{}")", labels, labels.empty() ? "" : ",", bound), total);
    }
    sample(name + "_sum", labels, sum);
    sample(name + "_count", labels, total);
  }

  std::string text;
};

}  // namespace keelson::metrics
