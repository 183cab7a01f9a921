# Adds each night's new dumps to one split on S3. For the Kubeflow Spark Operator.
#
# The image has Spark 4 on Python 3.14, or 3.5 on 3.11, and the hadoop-aws jars. In it, a checkout stands at
# /opt/catsplit and has been installed with `pip install /opt/catsplit`, so no archive is needed.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata:
  name: catsplit-nightly
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  template:
    type: Python
    mode: cluster
    image: registry.example.com/catsplit:1
    sparkVersion: "4.0.0"
    mainApplicationFile: local:///opt/catsplit/app/split.py
    # --append adds a file once, however often this runs, and finishes what a killed driver was publishing.
    arguments: ["s3a://catalogue/dumps/*.tsv.gz", "-o", "s3a://catalogue/by-category", "--append"]
    restartPolicy:
      type: OnFailure
      onFailureRetries: 3
      onFailureRetryInterval: 600
      onSubmissionFailureRetries: 3
      onSubmissionFailureRetryInterval: 60
    # The sizes are those of conf/cluster.conf. Keys come from a secret, and never stand in this file.
    driver:
      serviceAccount: spark-operator-spark
      cores: 1
      memory: 2g
      memoryOverhead: 1g
      envFrom:
        - secretRef: {name: catalogue-s3}  # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
    executor:
      instances: 8
      cores: 2
      memory: 2g
      memoryOverhead: 1536m
      envFrom:
        - secretRef: {name: catalogue-s3}
