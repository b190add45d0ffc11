#pragma once

#include <span>
#include <string>
#include <string_view>

#include <tenter/runtime/events.hpp>

// What a person sees of a command. Each function gives whole lines that are safe for a terminal.
namespace tenter::app {

/// All of `output`, without colour codes and without what a carriage return has overwritten.
std::string plain_output(std::string_view output);

/// The last `count` lines of that, indented and cut to a length that can be read at a glance.
std::string last_lines(std::string_view output, std::size_t count);

/// The same of a finished call's result, with more for a failure. Nothing unless a command ran.
std::string last_lines_of(const Event& finished);

/// The files that a finished call changed, unless its arguments say so already.
std::string changed_files_of(const Event& finished);

/// The changes that were left out of a call whose others were applied, and why.
std::string unapplied_changes_of(const Event& finished);

}  // namespace tenter::app
