// bench/support/program.h: the flags and the `main` that every benchmark shares.
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace keelson::bench {

// What a flag's variable holds at first is its default. Numbers must be positive.
class Program {
 public:
  Program(const std::string& purpose, const std::string& example);
  ~Program();

  void flag(const std::string& name, int& value, const std::string& help);
  void flag(const std::string& name, std::int64_t& value, const std::string& help);
  void flag(const std::string& name, std::size_t& value, const std::string& help);
  void flag(const std::string& name, double& value, const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);
  void flag(const std::string& name, std::string& value, const std::string& help);
  void flag(const std::string& name, std::vector<std::int64_t>& values, const std::string& help);
  // Adds --rows, which chooses among these.
  void rows(const std::vector<std::string>& names);
  [[nodiscard]] bool wants(const std::string& row) const;

  // Reads the flags, runs `measure` with its scratch directories on disk, and returns the exit
  // code.
  [[nodiscard]] int run(int argc, char** argv, const std::function<void()>& measure);

 private:
  std::unique_ptr<CLI::App> app_;
  std::vector<std::string> rows_;
};

}  // namespace keelson::bench
