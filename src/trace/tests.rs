use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const NOTIFY: &str = "\
Enter enter data construct file=/w/heat.f90 function=step line=9 device=1 threadid=1
create CUDA data  bytes=6000000000 file=/w/heat.f90 function=step line=9 device=1 threadid=1
alloc  CUDA data  devaddr=0x7f00 bytes=6000000000 file=/w/heat.f90 function=step line=9 device=1 threadid=1
upload CUDA data  file=(OpenACC API) function=acc_copyin line=-1 device=1 threadid=1 variable=grid(1:n, 2) bytes=6000000000
Leave enter data /w/heat.f90 step:9 device=1 threadid=1
progress: launch CUDA kernel  file=/w/my heat.cpp function=_Z4stepPd line=12 device=1 threadid=1 novel=7 grid=8
Implicit wait  file=/w/heat.f90 function=step line=14 device=1 threadid=1 queue=acc_async_sync
download CUDA data  bytes=8 variable=error file=/w/heat.f90 function=step line=14 device=1 threadid=1
Present table dump for device[1]: NVIDIA Tesla GPU 0, compute capability 8.0, threadid=1
";

const LIBOMPTARGET: &str = "\
omptarget device 2 info: Creating new map entry with HstPtrBase=0x1, TgtPtrBegin=0x2, Size=80, DynRefCount=1, Name=x[0:10]
omptarget device 2 info: omptarget device 2 info: Copying data from host to device, HstPtr=0x1, TgtPtr=0x2, Size=80, Name=x[0:10]
Copying data from host to device, HstPtr=0x3, TgtPtr=0x4, Size=4, Name=unknown
\"PluginInterface\" device 2 info: Launching kernel nvptx$device$init with 1 blocks and 1 threads in Generic mode
\"PluginInterface\" device 2 info: Launching kernel __omp_offloading_fe00_98c010_step_l6 with 1 blocks and 1 threads in Generic mode
Launching kernel of my own
omptarget error: Consult the documentation
";

const LIBGOMP: &str = "\
GOACC_parallel_keyed: mapnum=1, hostaddrs=0x7ffe, size=0x55fd, kinds=0x55fd
GOMP_NVPTX_JIT: <Not defined>
Loading:
---
.entry step$_omp_fn$0 (.param .u64 %in_ar0);

---
Linking
Link complete: 0.000000ms
Link log info    : 0 bytes gmem
ptxas info    : Function properties for total
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas         .     0 bytes stack frame, 0 bytes spill stores
info    : Function properties for 'step$_omp_fn$0':
pt
Loading:
---
.version 7.0
---
Linking
gomp_attach_pointer: attaching host 0x7f6e, target 0x7f6c
  GOMP_OFFLOAD_openacc_exec: prepare mappings
 warp_size=32, block_size=1024, dev_size=132, cpu_size=2048
 default dimensions [264,32,32]
cuOccupancyMaxPotentialBlockSize: grid = 4224, block = 32
  nvptx_exec: kernel step$_omp_fn$0: launch gangs=8448, workers=1, vectors=32
  nvptx_exec: kernel step$_omp_fn$0: finished
---
Linking
  GOMP_OFFLOAD_run: kernel main$_omp_fn$0: launch [(teams: 396), 1, 1] [(lanes: 32), (threads: 8), 1]
GCN debug: Going to dispatch kernel _init_array on device 0
GCN debug: Going to dispatch kernel sum._omp_fn.0 on device 0
";

const CRAY: &str = "\
ACC: Get Device 3
ACC: Start transfer 2 items from heat.c:7
ACC:       allocate, copy to acc 'grid' (4096 bytes)
ACC:       present 'other' (16 bytes)
ACC: Execute kernel step_$ck_L8_1 blocks:4 threads:256 async(auto) from heat.c:8
ACC:       copy to host, free 'grid' (4096 bytes)
ACC: libcrayacc/acc_runtime.c:703 CRAY_ACC_ERROR - Variable not found in present table
";

const ACC_TIME: &str = "\
Accelerator Kernel Timing data
/w/heat.c
  step  NVIDIA  devicenum=0
    8: compute region reached 20 times
        8: kernel launched 20 times
        8: reduction kernel launched 20 times
    7: data region reached 2 times
        7: data copyin transfers: 3
";

/// The events, and the text that is left for the program.
fn read(source: TraceSource, text: &[u8], chunk: usize) -> (Vec<String>, Vec<u8>) {
    let (mut reader, mut other, mut all) = (Reader::of(Some(source)), Vec::new(), Vec::new());
    let mut sink = |route, bytes: &[u8]| {
        all.extend_from_slice(bytes);
        if route == Route::Other {
            other.extend_from_slice(bytes);
        }
    };
    text.chunks(chunk).for_each(|piece| reader.feed(piece, &mut sink));
    let tally = reader.finish(&mut sink).remove(0);
    assert!(all == text, "every byte is passed on once, in order");
    (tally.sequence().unwrap().map(Event::to_string).collect(), other)
}

fn assert_reads(source: TraceSource, text: &str, events: &[&str], other: &str) {
    let (found, left) = read(source, text.as_bytes(), 4096);
    assert_eq!(found, events);
    assert_eq!(String::from_utf8(left).unwrap(), other);
}

#[test]
fn notify_lines() {
    let events = ["allocation ? 6000000000", "upload grid 6000000000", "launch step", "wait", "download error 8"];
    let other = format!("progress: {}\n", NOTIFY.lines().last().unwrap());
    assert_reads(TraceSource::Nvhpc, NOTIFY, &events, &other);

    let kernel = &Summary::read(NOTIFY.as_bytes()).unwrap().kernels[0];
    assert_eq!((kernel.file.as_deref(), kernel.line), (Some("/w/my heat.cpp"), Some(12)));
}

#[test]
fn libomptarget_lines_even_when_threads_interleave_them() {
    let events = ["allocation x 80", "upload x 80", "upload ? 4", "launch step"];
    let other = "Launching kernel of my own\nomptarget error: Consult the documentation\n";
    assert_reads(TraceSource::Libomptarget, LIBOMPTARGET, &events, other);
}

#[test]
fn libgomp_lines_without_its_dump_of_ptx() {
    assert_reads(TraceSource::Libgomp, LIBGOMP, &["launch step", "launch main", "launch sum"], "---\nLinking\n");
    let counts = Summary::read(LIBGOMP.as_bytes()).unwrap().counts;
    assert_eq!((counts.launches, counts.uploads, counts.bytes_up), (Some(3), None, None));
}

#[test]
fn a_region_that_libgomp_ran_on_the_host_is_no_launch() {
    assert_reads(TraceSource::Libgomp, LIBGOMP.lines().next().unwrap(), &[], "");
}

#[test]
fn cray_lines() {
    let other = format!("{}\n", CRAY.lines().last().unwrap());
    assert_reads(TraceSource::Cray, CRAY, &["upload grid 4096", "launch step", "download grid 4096"], &other);
}

#[test]
fn the_signs_for_grep_give_the_same_counts() {
    use TraceSource::*;
    let runtime = regex::Regex::new(&runtime_kernel_sign()).unwrap();
    let libomptarget =
        LIBOMPTARGET.replace("kernel nvptx$device$init", "kernel __omp_offloading_fe00_98c010_x_l6_ctor");
    let cupti = "cupti: launch device=0 name=nvptx$device$init\ncupti: launch device=0 name=k\ncupti: upload bytes=8\n";
    for (source, text) in
        [(Nvhpc, NOTIFY), (Libomptarget, &libomptarget), (Libgomp, LIBGOMP), (Cray, CRAY), (Cupti, cupti)]
    {
        let count = |sign: &str| {
            let sign = regex::Regex::new(sign).unwrap();
            text.lines().filter(|line| sign.is_match(line) && !runtime.is_match(line)).count() as u64
        };
        let counts = Summary::read(text.as_bytes()).unwrap().counts;
        assert_eq!(signs(source).map(|sign| sign.map(count)), [counts.launches, counts.uploads, counts.downloads]);
    }
}

#[test]
fn a_timing_report_has_counts_but_no_bytes() {
    let counts = Summary::read(ACC_TIME.as_bytes()).unwrap().counts;
    assert_eq!(
        (counts.launches, counts.uploads, counts.downloads, counts.bytes_up),
        (Some(40), Some(3), Some(0), None)
    );
}

#[test]
fn a_log_with_events_and_a_report_is_counted_once() {
    let summary = Summary::read(format!("{NOTIFY}{ACC_TIME}").as_bytes()).unwrap();
    assert_eq!((summary.source, summary.counts.launches), (Some("nvhpc"), Some(1)));
}

#[test]
fn an_event_after_an_endless_line_is_still_seen() {
    for length in (130_000..131_200).step_by(37).chain([1_000_000]) {
        let text = format!("{}{}\n", "x".repeat(length), NOTIFY.lines().nth(7).unwrap());
        let (events, other) = read(TraceSource::Nvhpc, text.as_bytes(), 50);
        assert_eq!((events, other.len()), (vec!["download error 8".to_owned()], length));
    }
}

#[test]
fn totals_stay_exact_when_there_are_too_many_groups_to_keep() {
    let line = |n: u64| format!("upload CUDA data  file=a.c line=1 variable=v{n} bytes={n}\n");
    let summary = Summary::read((1..=60_000).map(line).collect::<String>().as_bytes()).unwrap();
    assert_eq!((summary.counts.uploads, summary.counts.bytes_up), (Some(60_000), Some(1_800_030_000)));
    assert!(summary.variables.len() < 60_000);
}

/// Whole and broken lines of every format, among arbitrary bytes.
fn damaged_log() -> impl Strategy<Value = Vec<u8>> {
    let all = [NOTIFY, LIBOMPTARGET, LIBGOMP, CRAY, ACC_TIME, "cupti: launch device=0 name=_Z1kPd\n"];
    let lines: Vec<&[u8]> = all.iter().flat_map(|text| text.split_inclusive('\n')).map(str::as_bytes).collect();
    let line = prop::sample::select(lines);
    let part = (line.clone(), any::<[prop::sample::Index; 2]>()).prop_map(|(line, ends)| {
        let [a, b] = ends.map(|end| end.index(line.len()));
        line[a.min(b)..a.max(b)].to_vec()
    });
    let piece = prop_oneof![line.prop_map(<[u8]>::to_vec), part, prop::collection::vec(any::<u8>(), 0..8)];
    prop::collection::vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_input_is_lost_and_the_size_of_reads_does_not_matter(log in damaged_log(), chunk in 1..200_usize) {
        use TraceSource::*;
        for source in [Nvhpc, Libomptarget, Libgomp, Cray, Cupti] {
            prop_assert_eq!(read(source, &log, chunk), read(source, &log, 1 << 20));
        }
        let lines = log.split_inclusive(|byte| *byte == b'\n').count();
        prop_assert!(Summary::read(&log[..]).unwrap().other_lines <= lines as u64);
    }

    #[test]
    fn notify_totals_are_the_sums_of_the_lines(sizes in prop::collection::vec(0..1_u64 << 40, 1..50), name in "[a-z][a-z %:()é]{0,12}") {
        let log: String = sizes.iter().map(|size| format!("upload CUDA data  file=a b.c variable={name} bytes={size}\r\n")).collect();
        let counts = Summary::read(log.as_bytes()).unwrap().counts;
        prop_assert_eq!((counts.uploads, counts.bytes_up), (Some(sizes.len() as u64), Some(sizes.iter().sum())));
    }
}
