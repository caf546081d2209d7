#include "tools/drill/report/chart.h"

#include <algorithm>
#include <cmath>

#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

struct Lane {
  const char* title;
  double top;
  double height;

  [[nodiscard]] double bottom() const { return top + height; }
  // `share` is 0 at the bottom and 1 at the top.
  [[nodiscard]] double y(double share) const { return bottom() - 4 - share * (height - 10); }
};

constexpr Lane steps_lane{"Steps", 4, 18};
constexpr Lane faults_lane{"Faults", 26, 18};
constexpr Lane recovery_lane{"Recovery", 48, 18};
constexpr Lane revision_lane{"Revision", 76, 76};
constexpr Lane latency_lane{"Write latency", 162, 76};
constexpr Lane rate_lane{"Writes a second", 248, 46};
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
    const int64_t leap = std::max<int64_t>(1, writes / 12);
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

class Chart {
 public:
  explicit Chart(const Round& round)
      : round_(round),
        seconds_(std::max(0.001, std::chrono::duration<double>(round.duration).count())),
        has_writes_(std::ranges::any_of(round.samples,
                                        [](const Sample& sample) { return sample.writes > 0; })),
        bottom_((has_writes_ ? rate_lane : recovery_lane).bottom()) {}

  std::string draw() && {
    for (const Lane& lane : {steps_lane, faults_lane, recovery_lane}) draw_lane(lane);
    if (has_writes_) {
      for (const Lane& lane : {revision_lane, latency_lane, rate_lane}) draw_lane(lane);
    }
    draw_time_axis();
    draw_spans(Span::Kind::step, steps_lane);
    draw_spans(Span::Kind::fault, faults_lane);
    draw_spans(Span::Kind::recovery, recovery_lane);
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

  void draw_lane(const Lane& lane) {
    box("lane", plot_left, lane.top, plot_width, lane.height);
    text("title", 0, lane.top + lane.height / 2 + 4, lane.title);
  }

  void label_scale(const Lane& lane, const std::string& low, const std::string& high) {
    text("scale", plot_left - 6, lane.top + 9, high);
    text("scale", plot_left - 6, lane.bottom() - 1, low);
  }

  void draw_time_axis() {
    const double step = round_step(seconds_ / 12);
    for (int tick = 0; tick * step <= seconds_; ++tick) {
      const double left = plot_left + plot_width * tick * step / seconds_;
      path("grid", fmt::format("M{:.1f} {}V{}", left, steps_lane.top, bottom_ + 4));
      text("tick", left, bottom_ + 16, fmt::format("{:g} s", tick * step));
    }
  }

  void draw_spans(Span::Kind kind, const Lane& lane) {
    std::vector<const Span*> spans;
    for (const Span& span : round_.timeline) {
      if (span.kind == kind) spans.push_back(&span);
    }
    for (size_t index = 0; index < spans.size(); ++index) {
      const Span& span = *spans[index];
      const double left = x(span.begin);
      const double width = std::max(2.0, x(span.end) - left);
      const std::string length = format_length(span.end - span.begin);
      if (kind != Span::Kind::step && has_writes_) {
        box(fmt::format("shade {}", name_of(kind)), left, revision_lane.top, width,
            bottom_ - revision_lane.top);
      }
      box(name_of(kind), left, lane.top, width, lane.height,
          fmt::format("{} at {}, for {}. {}", span.name, format_moment(span.begin), length,
                      span.text));
      const std::string& label = kind == Span::Kind::recovery ? length : span.name;
      const double needed = letter_width * static_cast<double>(label.size()) + 6;
      const double next =
          index + 1 < spans.size() ? x(spans[index + 1]->begin) : plot_left + plot_width;
      if (std::min(width, next - left) >= needed) {
        text("inside", left + 4, lane.bottom() - 5, label);
      } else if (next - left - width >= needed) {
        text("beside", left + width + 3, lane.bottom() - 5, label);
      }
    }
  }

  void draw_revisions() {
    const RevisionAxis axis(round_.samples);
    const auto place = [&](bool starts, const Sample& sample) {
      return point(starts, middle(sample), revision_lane.y(axis.share(sample.revision)));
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
        line += place(false, sample);
      }
      before = &sample;
    }
    path("line leap", leaps);
    path("line fall", falls);
    path("line", runs);
    label_scale(revision_lane, std::to_string(axis.lowest().value),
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
      return latency_lane.y((decades(latency) - low) / (high - low));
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
    label_scale(latency_lane, label(low), label(high));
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
        return fmt::format("M{:.1f} {}v-{:.1f}H{:.1f}V{}z", x(sample.begin), rate_lane.bottom(),
                           height, x(sample.begin + sample.length), rate_lane.bottom());
      };
      if (sample.writes > 0) bars += bar(rate_lane.height * rate_of(sample) / most);
      if (sample.failures > 0) failures += bar(4);
    }
    path("rate", bars);
    path("violation", failures);
    label_scale(rate_lane, "0", fmt::format("{:g}", most));
  }

  void draw_violations() {
    double top = revision_lane.top + 12;
    for (const Span& span : round_.timeline) {
      if (span.kind != Span::Kind::violation) continue;
      const double left = x(span.begin);
      box("violation", left - 1, steps_lane.top, 2, bottom_ - steps_lane.top,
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
  const double bottom_;
  std::string svg_;
};

}  // namespace

std::string draw_timeline(const Round& round) { return Chart(round).draw(); }

}  // namespace keelson::drill
