#pragma once

#include <tenter/tools/change.hpp>

// What a file is worth, and how much of that a change leaves. Those that take a change block.
namespace tenter::risk {

/// A tool makes it again: build output, a log, a cache.
bool is_disposable(const Change& change);
/// People make such files, even where git ignores them.
bool is_document(std::string_view path);
bool is_database(const Change& change);

/// Whether a file that is named like a key is only text, such as a translation.
bool is_plain_text(std::string_view path, std::string_view content);

/// For a file of secrets: a secret's value is gone, or half of all values are.
bool loses_values(const Change& change);
/// Whether it brings no word that the file did not have.
bool only_removes(const Change& change);
/// For a database: another has taken its place, or nine tenths of its rows are gone.
bool loses_rows(const Change& change);
/// For any other file: so little of it is left that this is no edit.
bool loses_text(const Change& change);

}  // namespace tenter::risk
