import java.lang.management.ManagementFactory;
import java.util.List;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaSparkContext;

/** A Spark job that writes how the driver and an executor were started, each to its own file. */
public final class Report {
    private static String describe() {
        return String.join(" ", ManagementFactory.getRuntimeMXBean().getInputArguments())
                + " partitions=" + SparkEnv.get().conf().get("spark.sql.shuffle.partitions", "200");
    }

    public static void main(String[] args) throws Exception {
        try (JavaSparkContext spark = new JavaSparkContext()) {
            String executor = spark.parallelize(List.of(1), 1).map(each -> describe()).first();
            java.nio.file.Files.writeString(java.nio.file.Path.of("executor"), executor);
            java.nio.file.Files.writeString(java.nio.file.Path.of("driver"), describe());
        }
    }
}
