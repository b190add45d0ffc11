#pragma once

#include <string>
#include <string_view>

#include <tenter/journal/journal.hpp>

#include "records/record.hpp"

namespace tenter {

/// The record is of a kind, or holds an enumerator, that a later release has added.
class UnknownRecord : public JournalError {
 public:
  explicit UnknownRecord(std::string_view name);
};

/// A record's stored form: one JSON object.
std::string encode(const Record& record);

/// Throws `UnknownRecord`, or another exception if `text` is not such a form at all.
Record decode(std::string_view text);

/// With their bytes, for a table where they wait for a run. No images give no text.
std::string encode_images(const Images& images);
Images decode_images(std::string_view text);

}  // namespace tenter
