#include "bench/support/program.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "bench/support/servers.h"

namespace keelson::bench {
namespace {

template <typename Number>
CLI::Option* add_number(CLI::App& app, const std::string& name, Number& value,
                        const std::string& help) {
  return app.add_option(name, value, help)->check(CLI::Range(1e-3, 1e12).description(""));
}

}  // namespace

Program::Program(const std::string& purpose, const std::string& example)
    : app_(std::make_unique<CLI::App>(purpose)) {
  app_->footer("Example: " + example);
  app_->option_defaults()->always_capture_default();
}

Program::~Program() = default;

void Program::flag(const std::string& name, int& value, const std::string& help) {
  add_number(*app_, name, value, help);
}

void Program::flag(const std::string& name, std::int64_t& value, const std::string& help) {
  add_number(*app_, name, value, help);
}

void Program::flag(const std::string& name, std::size_t& value, const std::string& help) {
  add_number(*app_, name, value, help);
}

void Program::flag(const std::string& name, double& value, const std::string& help) {
  add_number(*app_, name, value, help);
}

void Program::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void Program::flag(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help);
}

void Program::flag(const std::string& name, std::vector<std::int64_t>& values,
                   const std::string& help) {
  add_number(*app_, name, values, help)->delimiter(',');
}

void Program::rows(const std::vector<std::string>& names) {
  rows_ = names;
  app_->add_option("--rows", rows_, "The rows to run")
      ->delimiter(',')
      ->check(CLI::IsMember(names).description(""));
}

bool Program::wants(const std::string& row) const { return std::ranges::count(rows_, row) > 0; }

int Program::run(int argc, char** argv, const std::function<void()>& measure) {
  CLI11_PARSE(*app_, argc, argv);
  try {
    keep_scratch_on_disk();
    measure();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", argv[0], error.what());
    return 1;
  }
  return 0;
}

}  // namespace keelson::bench
