# Every Ruby of a check loads this first. It joins RSpec once that is loaded, before any of the
# project's code. It uses no gem, as Bundler has yet to choose their versions.
module AgentrunRSpec
  def self.json(value)
    return value.to_s unless value.is_a?(String)

    text = value.dup.force_encoding("UTF-8").scrub
    %("#{text.gsub(/["\\\x00-\x1f]/) { |character| format('\\u%04x', character.ord) }}")
  end

  def self.write(row)
    return unless @file && @pid == Process.pid

    @file.syswrite("{#{row.compact.map { |key, value| %("#{key}":#{json(value)}) }.join(',')}}\n")
  end

  # What the examples start in turn is not reported.
  def self.watch
    return yield if @file

    ENV["RUBYOPT"] = ENV["RUBYOPT"]&.sub(/ ?-r#{Regexp.escape(__FILE__)}/, "")
    @pid = Process.pid
    @file = File.open(File.join(RESULTS, "#{Time.now.to_f}-#{@pid}"), "a")
    yield.tap { write(is_end: true) }
  end

  def self.write_example(example)
    file = File.expand_path(example.metadata[:rerun_file_path])
    status = example.execution_result.status
    write(id: "#{file}::#{name_of(example)}", name: name_of(example), file: file,
          status: status == :pending ? "skipped" : status.to_s,
          message: (example.exception&.message&.strip if status == :failed))
  end

  # An example without words of its own is named after a line number or the values that it met.
  def self.name_of(example)
    words = example.metadata[:description_args].join(" ")
    name = "#{example.example_group.metadata[:full_description]} #{words}"
    name.strip.gsub(/0x\h{8,}/, "0x")
  end

  module Runner
    def run(*)
      AgentrunRSpec.watch { super }
    end
  end

  module Reporter
    def example_finished(example)
      AgentrunRSpec.write_example(example) if equal?(RSpec.configuration.reporter)
      super
    end

    def notify_non_example_exception(exception, context)
      file = context[/while loading (.+)\.$/, 1]&.then { |name| File.expand_path(name) }
      AgentrunRSpec.write(id: file || context, file: file, status: "failed", is_file: true,
                          message: exception.message)
      super
    end
  end

  awaited = { "RSpec::Core::Runner" => Runner, "RSpec::Core::Reporter" => Reporter }
  name = Module.instance_method(:name)
  TracePoint.new(:end) do |point|
    extension = awaited.delete(name.bind(point.self).call)
    point.self.prepend(extension) if extension
    point.disable if awaited.empty?
  end.enable
end
