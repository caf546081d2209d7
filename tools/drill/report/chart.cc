#include "tools/drill/report/chart.h"

#include <algorithm>
#include <cmath>

#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

struct Lane {
  double top = 0;
  double height = 0;

  [[nodiscard]] double bottom() const { return top + height; }
  // `share` is 0 at the bottom and 1 at the top.
  [[nodiscard]] double y(double share) const { return bottom() - 4 - share * (height - 10); }
};

constexpr double chart_top = 4;
constexpr double row_height = 18;
constexpr size_t max_span_rows = 4;
constexpr double plot_left = 128;
constexpr double plot_width = 820;
constexpr double letter_width = 6.3;

// 1, 2 or 5 times a power of ten, and no less than `least`.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

// Revisions leap between runs, by far more than any run's length. So the axis keeps their order and
// their small steps, and shortens each leap.
class RevisionAxis {
 public:
  explicit RevisionAxis(const std::vector<Sample>& samples) {
    int64_t writes = 0;
    for (const Sample& sample : samples) {
      if (sample.writes > 0) places_[sample.revision] = 0;
      writes += sample.writes;
      longest_step_ = std::max(longest_step_, 10 * sample.writes);
    }
    const int64_t leap = std::max<int64_t>(1, writes / 8);
    Revision before = places_.empty() ? Revision{} : lowest();
    for (auto& [revision, place] : places_) {
      length_ += is_leap(before, revision) ? leap : revision.value - before.value;
      place = length_;
      before = revision;
    }
  }

  [[nodiscard]] Revision lowest() const { return places_.begin()->first; }
  [[nodiscard]] Revision highest() const { return places_.rbegin()->first; }
  [[nodiscard]] bool is_leap(Revision from, Revision to) const {
    return to < from || to.value - from.value > longest_step_;
  }
  [[nodiscard]] double share(Revision revision) const {
    return static_cast<double>(places_.at(revision)) /
           static_cast<double>(std::max<int64_t>(1, length_));
  }

 private:
  std::map<Revision, int64_t> places_;
  int64_t longest_step_ = 1000;
  int64_t length_ = 0;
};

using SpanRows = std::vector<std::vector<const Span*>>;

// The spans of one kind, in rows within which none overlaps another, as far as rows allow.
SpanRows rows_of(const Round& round, Span::Kind kind) {
  SpanRows rows(1);
  for (const Span& span : round.timeline) {
    if (span.kind != kind) continue;
    const auto free = std::ranges::find_if(
        rows, [&](const auto& row) { return row.empty() || row.back()->end <= span.begin; });
    if (free != rows.end()) {
      free->push_back(&span);
    } else {
      (rows.size() < max_span_rows ? rows.emplace_back() : rows.back()).push_back(&span);
    }
  }
  return rows;
}

class Chart {
 public:
  explicit Chart(const Round& round)
      : round_(round),
        seconds_(std::max(0.001, std::chrono::duration<double>(round.duration).count())),
        has_writes_(std::ranges::any_of(round.samples,
                                        [](const Sample& sample) { return sample.writes > 0; })) {}

  std::string draw() && {
    std::vector<std::pair<SpanRows, Lane>> span_lanes;
    for (const auto& [kind, title] :
         {std::pair(Span::Kind::step, "Steps"), std::pair(Span::Kind::fault, "Faults"),
          std::pair(Span::Kind::recovery, "Recovery")}) {
      SpanRows rows = rows_of(round_, kind);
      const Lane lane = add_lane(title, row_height * static_cast<double>(rows.size()), 4);
      span_lanes.emplace_back(std::move(rows), lane);
    }
    if (has_writes_) {
      revision_lane_ = add_lane("Revision", 76, 10);
      latency_lane_ = add_lane("Write latency", 76, 10);
      rate_lane_ = add_lane("Writes a second", 46, 10);
    }
    draw_time_axis();
    for (const auto& [rows, lane] : span_lanes) {
      double top = lane.top;
      for (const auto& row : rows) draw_spans(row, std::exchange(top, top + row_height));
    }
    if (has_writes_) {
      draw_revisions();
      draw_latency();
      draw_rate();
    }
    draw_violations();
    return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Timeline">{}</svg>)",
                       plot_left + plot_width + 12, bottom_ + 20, svg_);
  }

 private:
  [[nodiscard]] double x(Elapsed moment) const {
    const double share = std::chrono::duration<double>(moment).count() / seconds_;
    return plot_left + plot_width * std::clamp(share, 0.0, 1.0);
  }
  [[nodiscard]] double middle(const Sample& sample) const {
    return x(sample.begin + sample.length / 2);
  }

  void box(std::string_view style, double left, double top, double width, double height,
           const std::string& tip = {}) {
    svg_ += fmt::format(
        R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}">{}</rect>)", style,
        left, top, width, height,
        tip.empty() ? "" : fmt::format("<title>{}</title>", as_markup(tip)));
  }
  void text(std::string_view style, double left, double top, std::string_view words) {
    svg_ += fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", style, left, top,
                        as_markup(words));
  }
  void path(std::string_view style, const std::string& points) {
    if (!points.empty()) svg_ += fmt::format(R"(<path class="{}" d="{}"/>)", style, points);
  }
  // A line that starts has a dot, so that a lone sample shows.
  static std::string point(bool starts, double left, double top) {
    return fmt::format("{}{:.1f} {:.1f}{}", starts ? 'M' : 'L', left, top, starts ? "h0" : "");
  }

  Lane add_lane(std::string_view title, double height, double gap) {
    const Lane lane{bottom_ + gap, height};
    box("lane", plot_left, lane.top, plot_width, height);
    text("title", 0, lane.top + height / 2 + 4, title);
    bottom_ = lane.bottom();
    return lane;
  }

  void label_scale(const Lane& lane, const std::string& low, const std::string& high) {
    text("scale", plot_left - 6, lane.top + 9, high);
    text("scale", plot_left - 6, lane.bottom() - 1, low);
  }

  void draw_time_axis() {
    const double step = round_step(seconds_ / 12);
    for (int tick = 0; tick * step <= seconds_; ++tick) {
      const double left = plot_left + plot_width * tick * step / seconds_;
      path("grid", fmt::format("M{:.1f} {}V{}", left, chart_top, bottom_ + 4));
      text("tick", left, bottom_ + 16, fmt::format("{:g} s", tick * step));
    }
  }

  void draw_spans(const std::vector<const Span*>& row, double top) {
    for (size_t index = 0; index < row.size(); ++index) {
      const Span& span = *row[index];
      const double left = x(span.begin);
      const double width = std::max(2.0, x(span.end) - left);
      const std::string length = format_length(span.end - span.begin);
      if (span.kind != Span::Kind::step && has_writes_) {
        box(fmt::format("shade {}", name_of(span.kind)), left, revision_lane_.top, width,
            bottom_ - revision_lane_.top);
      }
      box(name_of(span.kind), left, top + 1, width, row_height - 2,
          fmt::format("{} at {}, for {}. {}", span.name, format_moment(span.begin), length,
                      span.text));
      const std::string& label = span.kind == Span::Kind::recovery ? length
                                 : has_own_name(span)              ? span.name
                                                                   : span.text;
      const double needed = letter_width * static_cast<double>(label.size()) + 6;
      const double next =
          index + 1 < row.size() ? x(row[index + 1]->begin) : plot_left + plot_width;
      if (std::min(width, next - left) >= needed) {
        text("inside", left + 4, top + row_height - 5, label);
      } else if (next - left - width >= needed) {
        text("beside", left + width + 3, top + row_height - 5, label);
      }
    }
  }

  void draw_revisions() {
    const RevisionAxis axis(round_.samples);
    const auto place = [&](bool starts, const Sample& sample) {
      return point(starts, middle(sample), revision_lane_.y(axis.share(sample.revision)));
    };
    std::string runs;
    std::string leaps;
    std::string falls;
    const Sample* before = nullptr;
    for (const Sample& sample : round_.samples) {
      if (sample.writes == 0) continue;
      const bool is_leap = before != nullptr && axis.is_leap(before->revision, sample.revision);
      runs += place(before == nullptr || is_leap, sample);
      if (is_leap) {
        std::string& line = sample.revision < before->revision ? falls : leaps;
        line += place(true, *before);
        line += fmt::format("H{:.1f}", middle(sample));
        line += place(false, sample);
      }
      before = &sample;
    }
    path("line leap", leaps);
    path("line fall", falls);
    path("line", runs);
    label_scale(revision_lane_, std::to_string(axis.lowest().value),
                std::to_string(axis.highest().value));
  }

  // On a logarithmic scale of whole decades.
  void draw_latency() {
    const auto decades = [](Elapsed latency) {
      return std::log10(static_cast<double>(std::max<int64_t>(1, latency.count())));
    };
    double low = 18;
    double high = 0;
    for (const Sample& sample : round_.samples) {
      if (sample.writes == 0) continue;
      low = std::min(low, std::floor(decades(sample.total_latency / sample.writes)));
      high = std::max(high, std::floor(decades(sample.max_latency)) + 1);
    }
    const auto y = [&](Elapsed latency) {
      return latency_lane_.y((decades(latency) - low) / (high - low));
    };
    std::string means;
    std::string peaks;
    bool starts = true;
    for (const Sample& sample : round_.samples) {
      if (sample.writes > 0) {
        means += point(starts, middle(sample), y(sample.total_latency / sample.writes));
        peaks += point(starts, middle(sample), y(sample.max_latency));
      }
      starts = sample.writes == 0;
    }
    path("line peak", peaks);
    path("line", means);
    const auto label = [](double decade) {
      return format_length(Elapsed(std::llround(std::pow(10, decade))));
    };
    label_scale(latency_lane_, label(low), label(high));
  }

  void draw_rate() {
    const auto rate_of = [](const Sample& sample) {
      return static_cast<double>(sample.writes) /
             std::chrono::duration<double>(sample.length).count();
    };
    const double most = round_step(rate_of(std::ranges::max(round_.samples, {}, rate_of)));
    std::string bars;
    std::string failures;
    for (const Sample& sample : round_.samples) {
      const auto bar = [&](double height) {
        return fmt::format("M{:.1f} {}v-{:.1f}H{:.1f}V{}z", x(sample.begin), rate_lane_.bottom(),
                           height, x(sample.begin + sample.length), rate_lane_.bottom());
      };
      if (sample.writes > 0) bars += bar(rate_lane_.height * rate_of(sample) / most);
      if (sample.failures > 0) failures += bar(4);
    }
    path("rate", bars);
    path("violation", failures);
    label_scale(rate_lane_, "0", fmt::format("{:g}", most));
  }

  void draw_violations() {
    double top = revision_lane_.top + 12;
    for (const Span& span : round_.timeline) {
      if (span.kind != Span::Kind::violation) continue;
      const double left = x(span.begin);
      box("violation", left - 1, chart_top, 2, bottom_ - chart_top,
          fmt::format("{}: {}", span.name, span.text));
      if (!has_writes_) continue;
      const bool is_late = left > plot_left + plot_width * 0.85;
      text(is_late ? "alarm before" : "alarm", left + (is_late ? -5 : 5), top, span.name);
      top += 14;
    }
  }

  const Round& round_;
  const double seconds_;
  const bool has_writes_;
  double bottom_ = 0;
  Lane revision_lane_;
  Lane latency_lane_;
  Lane rate_lane_;
  std::string svg_;
};

}  // namespace

std::string draw_timeline(const Round& round) { return Chart(round).draw(); }

}  // namespace keelson::drill
