#include <cmath>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "report/wording.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view page_start = R"html(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Hook benchmark</title>
<style>
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
li, figcaption { overflow-wrap: anywhere }
.problem { color: #d33; font-weight: 600 }
.table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2rem .8rem .2rem 0; border-bottom: 1px solid #8884; white-space: nowrap }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(18rem, 1fr)); gap: 1rem }
figure { margin: 0 }
figcaption { font-size: .85rem }
svg { width: 100%; display: block }
text { font-size: 11px; fill: currentColor }
line { stroke: #8885 }
.range { stroke: #3b7dd8; stroke-width: 2 }
.budget { stroke: #d33; stroke-dasharray: 4 3 }
rect, circle { fill: #3b7dd8 }
.first { fill: none; stroke: #e08a1e; stroke-width: 2 }
.waiting { fill: #9aa5b1; color: #9aa5b1 }
.cpu { fill: #3b7dd8; color: #3b7dd8 }
.child { fill: #e08a1e; color: #e08a1e }
.blocking { fill: #d33; color: #d33 }
</style>
<h1>Hook benchmark</h1>
)html";

constexpr int row_height = 22;
constexpr double label_width = 300;
constexpr double plot_width = 640;
constexpr std::size_t max_dots = 500;

std::string escaped(std::string_view text) {
  std::string html;
  for (const char byte : to_utf8(std::string{text})) {
    if (std::string_view{"<>&\"'"}.find(byte) == std::string_view::npos) {
      html += byte;
    } else {
      html += fmt::format("&#{};", static_cast<int>(byte));
    }
  }
  return html;
}

/// Places times between two powers of ten, as a fraction from 0 to 1.
class LogScale {
 public:
  LogScale(Duration least, Duration most)
      : low_{static_cast<int>(std::floor(power_of(least)))},
        high_{std::max(low_ + 1, static_cast<int>(std::ceil(power_of(most))))} {}

  double operator()(Duration time) const { return (power_of(time) - low_) / (high_ - low_); }

  [[nodiscard]] std::vector<Duration> ticks() const {
    std::vector<Duration> all;
    for (int power = low_; power <= high_; ++power)
      all.emplace_back(std::llround(std::pow(10, power)));
    return all;
  }

 private:
  static double power_of(Duration time) {
    return std::log10(std::max(time / 1ns, Duration::rep{1}));
  }

  int low_;
  int high_;
};

std::string label_at(const BenchRow& row, int y) {
  return fmt::format(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", label_width - 12, y + 4,
                     escaped(preview(label_of(row), 46)));
}

std::string svg(double width, int height, std::string_view title, std::string_view shapes) {
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)", width,
                     height, escaped(title), shapes);
}

Duration least_of(const BenchRow& row) {
  return std::ranges::min(row.times, {}, &BenchTime::time).time;
}

std::string plot_of_ranges(std::span<const BenchRow* const> rows) {
  Duration least = Duration::max();
  Duration most{};
  for (const BenchRow* row : rows) {
    least = std::min({least, least_of(*row), row->first.value_or(least)});
    most = std::max({most, row->summary->max, row->first.value_or(most)});
  }
  const LogScale scale{least, most};
  const auto x_of = [&](Duration time) { return label_width + (plot_width * scale(time)); };
  const int bottom = (static_cast<int>(rows.size()) * row_height) + row_height;
  std::string shapes;
  for (const Duration tick : scale.ticks()) {
    shapes += fmt::format(R"(<line x1="{0:.1f}" x2="{0:.1f}" y2="{1}"/>)"
                          R"(<text x="{0:.1f}" y="{2}" text-anchor="middle">{3}</text>)",
                          x_of(tick), bottom, bottom + 14, bench_time_text(tick));
  }
  for (int y = 0; const BenchRow* row : rows) {
    y += row_height;
    const double p50 = x_of(row->summary->p50.value);
    shapes += label_at(*row, y);
    shapes += fmt::format(R"(<line class="range" x1="{1:.1f}" x2="{2:.1f}" y1="{0}" y2="{0}"/>)"
                          R"(<rect x="{3:.1f}" y="{4}" width="{5:.1f}" height="12"/>)",
                          y, x_of(least_of(*row)), x_of(row->summary->max), p50, y - 6,
                          std::max(2.0, x_of(row->summary->p99.value) - p50));
    if (row->first) {
      shapes +=
          fmt::format(R"(<circle class="first" cx="{:.1f}" cy="{}" r="4"/>)", x_of(*row->first), y);
    }
  }
  return "<h2>Spread</h2><p>A line runs from the shortest call to the longest, and its bar from "
         "p50 "
         "to p99. The ring is the first call.</p>" +
         svg(label_width + plot_width + 30, bottom + 20, "Spread", shapes);
}

std::string plot_of_costs(std::span<const BenchRow* const> rows) {
  std::string shapes;
  int y = 0;
  for (const BenchRow* row : rows) {
    if (!row->alone) continue;
    const BenchCosts& costs = *row->alone;
    const Duration whole = std::max<Duration>(costs.cpu + costs.child_cpu + costs.waiting(), 1ns);
    const auto width_of = [&](Duration time) {
      return (plot_width - 40) * std::min(1.0, 1.0 * time / whole);
    };
    y += row_height;
    shapes += label_at(*row, y);
    double x = label_width;
    for (const auto& [style, time] :
         {std::pair{"cpu", costs.cpu}, {"child", costs.child_cpu}, {"waiting", costs.waiting()}}) {
      shapes += fmt::format(R"(<rect class="{}" x="{:.1f}" y="{}" width="{:.1f}" height="11"/>)",
                            style, x, y - 7, width_of(time));
      x += width_of(time);
    }
    shapes += fmt::format(R"(<rect class="blocking" x="{}" y="{}" width="{:.1f}" height="3"/>)"
                          R"(<text x="{:.1f}" y="{}">{}</text>)",
                          label_width, y + 5, width_of(costs.blocking), x + 8, y + 4,
                          bench_time_text(costs.time));
  }
  return R"(<h2>Where the time goes</h2><p><span class="cpu">■</span> CPU )"
         R"(<span class="child">■</span> child CPU <span class="waiting">■</span> waiting )"
         R"(<span class="blocking">■</span> blocks the loop</p>)" +
         svg(label_width + plot_width + 30, y + row_height, "Where the time goes", shapes);
}

/// Of a long run it shows the longest call of each stretch, so that no spike is lost.
std::string plot_of_calls(const BenchRow& row, std::optional<Duration> budget) {
  if (!is_whole(row)) budget.reset();
  const LogScale scale{std::min(least_of(row), budget.value_or(Duration::max())),
                       std::max(row.summary->max, budget.value_or(Duration{}))};
  const auto y_of = [&](Duration time) { return 120 - (110 * scale(time)); };
  std::string shapes;
  for (const Duration tick : scale.ticks()) {
    shapes += fmt::format(R"(<line x1="52" x2="300" y1="{0:.1f}" y2="{0:.1f}"/>)"
                          R"(<text x="48" y="{1:.1f}" text-anchor="end">{2}</text>)",
                          y_of(tick), y_of(tick) + 4, bench_time_text(tick));
  }
  if (budget) {
    shapes += fmt::format(R"(<line class="budget" x1="52" x2="300" y1="{0:.1f}" y2="{0:.1f}"/>)",
                          y_of(*budget));
  }
  const std::span times{row.times};
  const std::size_t stretch = (times.size() + max_dots - 1) / max_dots;
  for (std::size_t i = 0; i < times.size(); i += stretch) {
    const auto part = times.subspan(i, std::min(stretch, times.size() - i));
    shapes += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="1.5"/>)",
                          56 + (240.0 * static_cast<double>(i) / static_cast<double>(times.size())),
                          y_of(std::ranges::max(part, {}, &BenchTime::time).time));
  }
  return fmt::format("<figure><figcaption>{}</figcaption>{}</figure>\n", escaped(label_of(row)),
                     svg(300, 130, label_of(row), shapes));
}

std::string html_of(const BenchReport::Table& table) {
  std::string html = fmt::format(R"(<h2>{}</h2><div class="table"><table>)", escaped(table.title));
  for (std::string_view tag = "th"; const auto& line : table.lines) {
    html += "<tr>";
    for (const std::string& cell : line) html += fmt::format("<{0}>{1}</{0}>", tag, escaped(cell));
    html += "</tr>\n";
    tag = "td";
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string BenchReport::to_html(std::optional<Duration> budget) const {
  std::string html{page_start};
  if (const auto& all = total().summary) {
    html +=
        fmt::format("<p>The hooks add <b>{}</b> to a call on average, and <b>{}</b> at p99.</p>",
                    bench_time_text(all->mean.value), bench_time_text(all->p99.value));
  }
  html += "<ul>";
  for (const std::string& problem : problems(budget))
    html += fmt::format(R"(<li class="problem">{}</li>)", escaped(problem));
  for (const std::string& line : advice) html += fmt::format("<li>{}</li>", escaped(line));
  html += "</ul>\n";

  std::vector<const BenchRow*> timed;
  for (const BenchRow& row : rows) {
    if (row.summary && !row.times.empty() && (row.kind == BenchRow::Kind::hook || is_whole(row)))
      timed.push_back(&row);
  }
  if (!timed.empty()) html += plot_of_ranges(timed) + plot_of_costs(timed);
  for (const Table& table : tables()) html += html_of(table);
  html += "<h2>Each call, in order</h2>";
  if (total().times.size() > max_dots) html += "<p>A dot is the longest of several calls.</p>";
  html += R"(<div class="plots">)";
  for (const BenchRow* row : timed) html += plot_of_calls(*row, budget);
  return html + "</div></html>\n";
}

}  // namespace tenter
