#pragma once

#include <exception>
#include <string>

#include <tenter/io/text.hpp>

namespace tenter {

/// Describes the exception being handled, whatever its type.
inline std::string current_exception_text() {
  try {
    throw;
  } catch (const std::exception& error) {
    return to_utf8(error.what());
  } catch (const std::string& text) {
    return to_utf8(text);
  } catch (const char* text) {
    return to_utf8(text ? text : "");
  } catch (...) {
    return "an exception of unknown type";
  }
}

}  // namespace tenter
