#include "terminal/table.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "terminal/screen.hpp"

namespace tenter::app {

void print_table(std::span<const Row> rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], printable_line(row[i]).size() + 2);
  }
  Screen& out = Screen::out();
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += fmt::format("{:<{}}", printable_line(row[i]), widths[i]);
    out.write((&row == rows.data() ? out.paint(Colour::bold, line) : line) + '\n');
  }
}

}  // namespace tenter::app
