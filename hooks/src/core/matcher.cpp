#include "core/matcher.hpp"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include <fmt/format.h>
#include <re2/re2.h>

#include "core/standard_names.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

bool is_list_of_names(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view{" _-,|"}.find(c) != std::string_view::npos;
  });
}

}  // namespace

Matcher::Matcher(std::string_view text) {
  text = trimmed(text);
  if (text == "*") return;
  if (is_list_of_names(text)) {
    while (!text.empty()) names_.emplace_back(trimmed(take_field(text, ",|")));
    return;
  }
  expression_ = std::make_shared<const RE2>(std::string{text}, RE2::Quiet);
  if (!expression_->ok()) {
    throw std::invalid_argument{
        fmt::format("its matcher is neither a list like write_file|patch_file nor a valid regular "
                    "expression ({})",
                    expression_->error())};
  }
}

bool Matcher::matches_either_name(std::string_view tool) const {
  const auto matches_name = [this](std::string_view name) {
    return expression_ ? RE2::PartialMatch({name.data(), name.size()}, *expression_)
                       : std::ranges::count(names_, name) > 0;
  };
  return matches_name(tool) || matches_name(external_name(tool));
}

}  // namespace tenter
