import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.TreeMap;

/**
 * Prints its secrets with no names beside them, loses a thread over them, and runs another program.
 * Usage: Chatty [OPTION...] -- CLASS [ARGUMENT...]
 */
public final class Chatty {
    public static void main(String[] args) throws Exception {
        List<String> told = new ArrayList<>();
        int end = Arrays.asList(args).indexOf("--");
        for (String each : Arrays.copyOf(args, end)) {
            if (!each.startsWith("-")) {
                told.add(each);
            }
        }
        TreeMap<Object, Object> named = new TreeMap<>(System.getProperties());
        named.putAll(System.getenv());
        named.forEach((name, value) -> {
            if (name.toString().matches("(?i)shop[._].*")) {
                told.add(value.toString());
                // The password of a URL.
                told.add(value.toString().replaceAll(".*//\\w+:|@.*|.*password=", ""));
            }
        });
        String line = "connecting with " + String.join(" ", told);
        System.out.println(line);
        System.err.println(line);
        Thread thread = new Thread(() -> {
            throw new IllegalStateException(line);
        }, "connector");
        thread.start();
        thread.join();
        Object rest = Arrays.copyOfRange(args, end + 2, args.length);
        Class.forName(args[end + 1]).getMethod("main", String[].class).invoke(null, rest);
    }
}
