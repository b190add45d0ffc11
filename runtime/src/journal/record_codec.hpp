#pragma once

#include <string>
#include <string_view>

#include "journal/record.hpp"

namespace tenter {

/// A record's stored form: one JSON object.
std::string encode(const Record& record);

/// Throws if `text` is not such a form.
Record decode(std::string_view text);

}  // namespace tenter
