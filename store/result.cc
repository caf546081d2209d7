#include "store/result.h"

#include <spdlog/spdlog.h>

#include <cstdlib>

namespace keelson {

void invariant_broken(std::string_view what, std::source_location where) {
  spdlog::critical("{}:{}: broken invariant: {}", where.file_name(), where.line(), what);
  spdlog::default_logger_raw()->flush();
  std::abort();
}

}  // namespace keelson
